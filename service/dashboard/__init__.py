"""The pages at /admin, rendered on the server from the same figures as the JSON routes."""
