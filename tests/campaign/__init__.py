"""Tries to make a real deployment lose a job or change a byte. See docs/figures/reliability.md."""
