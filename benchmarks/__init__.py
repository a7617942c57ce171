"""Measurements of speed and memory. docs/figures has their figures."""
