"""Reads the figures that operators see, and pauses queues."""
