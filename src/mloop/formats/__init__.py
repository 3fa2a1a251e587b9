"""Formats read ranges of files and write parts. They know nothing of engines or languages."""
