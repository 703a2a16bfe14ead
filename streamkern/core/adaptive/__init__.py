"""The compiled parts of the Adaptive model: what it learns of a sensor, and its bank of filters."""
