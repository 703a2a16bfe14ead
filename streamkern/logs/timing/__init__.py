"""Finds the clock of a log from its first rows."""
