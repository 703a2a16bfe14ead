"""Stored state, as plain data: its envelope, the layouts of its blocks, and its earlier versions."""
