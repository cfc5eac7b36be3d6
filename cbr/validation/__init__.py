"""Holding cases out: folds, samples, and cases that are asked as queries."""
