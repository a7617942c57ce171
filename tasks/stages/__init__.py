"""The stages that a worker runs, one to a module."""
