"""The rules of the Smoother, written once and compiled for each model."""
