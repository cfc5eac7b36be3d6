"""Consulting an engine: what to ask next, and what would change an answer."""
