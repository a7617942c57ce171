"""Stores projects: books that people edit, and render again."""
