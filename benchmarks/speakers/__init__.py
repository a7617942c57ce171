"""Measures who is found to say what, and fits the weights that decide it."""
