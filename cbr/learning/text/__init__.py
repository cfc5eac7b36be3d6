"""The learned measure of texts."""
