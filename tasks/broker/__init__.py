"""The broker, which only wakes workers."""
