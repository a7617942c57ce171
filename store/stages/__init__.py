"""What each of a worker's stages reads and records."""
