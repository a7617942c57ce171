"""Batches of jobs that are handed in together. A batch of segments is another thing."""
