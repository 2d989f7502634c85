"""True values that are kept apart from the rows, or as lists."""
