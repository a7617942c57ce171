"""Readers of books that have no rows: each finds blocks of text, and where chapters start."""
