"""Whose turn it is, the leases on work, and how a job moves to its end."""
