"""Fetches what a request names by URL, without letting it reach where it should not."""
