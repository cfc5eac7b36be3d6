"""From what a caller gives as a table to plain columns and their kinds."""
