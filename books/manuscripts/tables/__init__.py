"""Reads and writes books that are tables, in which each row is a line."""
