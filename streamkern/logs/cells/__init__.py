"""From columns of cells to numbers and times."""
