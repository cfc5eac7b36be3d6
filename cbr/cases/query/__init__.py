"""What a caller asks: values, ranges and filters."""
