"""The default model: a state-space Gaussian process whose variances a small network sets."""
