"""Chooses the reading of an English word such as "read" or "bow" from its context."""
