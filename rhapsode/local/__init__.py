"""The local service of a home: whoever holds its lock runs it, and other commands attach."""
