"""The queries of each of a worker's stages."""
