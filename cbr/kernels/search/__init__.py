"""Kernels that find the best cases."""
