"""Sizes past which input is refused. docs/limits.md lists them for users."""

COLUMNS = 20_000
CELL_CHARACTERS = 1_000_000
NESTING = 32
# A TOML model or a taxonomy.
SIMILARITY_FILE_BYTES = 50_000_000
TAXONOMY_ENTRIES = 1_000_000
# A class is packed into the bits that rounding clears in a key: see kernels/rounding.py.
CLASSES = 8_192
# Squared differences must not overflow.
MAGNITUDE = 1e150
LINE_CHARACTERS = 20_000_000
# An Excel file, unpacked.
WORKBOOK_BYTES = 2**31
