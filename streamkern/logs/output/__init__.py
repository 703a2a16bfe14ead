"""From estimates to files and pictures."""
