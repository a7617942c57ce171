"""Turns HTML and XML into blocks of text."""
