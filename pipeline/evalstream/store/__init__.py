"""Saved states: their file format, the output folder, resuming and merging."""
