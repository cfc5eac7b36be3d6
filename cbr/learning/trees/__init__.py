"""Measures that are forests."""
