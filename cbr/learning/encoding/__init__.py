"""Attributes as the numbers that a model learns from."""
