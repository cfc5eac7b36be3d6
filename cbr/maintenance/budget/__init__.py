"""Holding a live base to a size."""
