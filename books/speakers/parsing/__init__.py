"""Reads English text as turns of speech, and finds the words that refer to people."""
