"""Readers and writers of each format, and the portable compiler. Nothing here is public."""
