"""Typed settings and their packaged defaults."""
