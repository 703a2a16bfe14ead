"""Runs a log through the smoothers."""
