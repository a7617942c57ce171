"""Finds the speech in a book, its characters and who says what, and gives each a voice.

`lines.find_speakers` is the import stage, and `casting.Casting` chooses the voices.
"""
