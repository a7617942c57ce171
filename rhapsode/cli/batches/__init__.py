"""The commands of `rhapsode batch`."""
