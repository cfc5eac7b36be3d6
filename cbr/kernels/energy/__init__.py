"""Kernels of the energies, and of their losses as a base changes."""
