"""A job as its owner knows it: submitted, controlled and read."""
