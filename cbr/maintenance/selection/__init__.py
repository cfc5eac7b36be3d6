"""Choosing the cases to keep."""
