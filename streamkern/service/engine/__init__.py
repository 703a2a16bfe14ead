"""Smooths readings, commits them, and reads them back, whichever way they came."""
