"""Scripts, and the cleaning and segmenting of their text."""
