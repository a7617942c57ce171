"""From a recording of a voice to what an engine clones it from."""
