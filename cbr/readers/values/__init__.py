"""From a column of raw cells to its values."""
