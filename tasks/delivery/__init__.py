"""Turns takes into the files that people receive."""
