"""Finding the best cases of a snapshot. Every kind of search but two stages is exact."""
