"""Compiled arithmetic on raw state: windows, running sums, Cholesky factors and filters."""
