"""The additive measure."""
