"""Finds the speech in paragraphs, in six languages."""
