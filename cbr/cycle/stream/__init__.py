"""A base that goes on growing: its track record, and learning again by itself."""
