"""What each case does for the others, and which look wrong."""
