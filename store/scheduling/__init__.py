"""Decides which work runs next, leases it to workers, and moves each job to its end."""
