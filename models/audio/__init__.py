"""Samples: checking, encoding and resampling."""
