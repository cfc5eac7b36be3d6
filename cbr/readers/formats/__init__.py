"""From the bytes of each format to blocks of raw cells."""
