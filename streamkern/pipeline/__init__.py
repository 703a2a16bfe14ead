"""Pieces for river pipelines, made of the models and the Smoother."""
