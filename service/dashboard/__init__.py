"""Renders the pages at /admin on the server, from the same figures as the JSON routes."""
