"""Compiled routines: arrays in, arrays out."""
