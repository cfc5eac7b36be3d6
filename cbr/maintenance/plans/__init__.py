"""A proposed selection: to read, edit, apply and undo."""
