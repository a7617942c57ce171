"""Damaged, generated and oversized input, of which only our own errors may come."""
