"""This package turns a recording of a voice into what an engine clones it from."""
