"""Measurements of speed and memory. docs/figures/speed.md has their figures."""
