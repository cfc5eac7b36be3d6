"""Familiarity, intervals and outcome sets."""
