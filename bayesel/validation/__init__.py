"""Schemes that split the rows, the runner that fits every method in each split, and results."""
