"""From a sample of rows to a description of the log: each guess is checked against the data."""
