"""Kernels that compare situations."""
