"""Keeps each book as a project, whose lines people edit and render again."""
