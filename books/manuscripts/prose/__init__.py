"""Finds the chapters and the boilerplate in a book's blocks, whatever format they came from."""
