"""Fits and measures the model that chooses a heteronym's reading."""
