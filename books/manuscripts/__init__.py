"""Reads a manuscript of any format into a script. Start at `reader`."""
