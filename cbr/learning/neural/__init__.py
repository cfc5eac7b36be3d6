"""Measures that are neural networks."""
