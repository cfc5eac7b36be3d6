"""Kernels of the learned measures."""
