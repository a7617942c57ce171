"""Kokoro's heavy layers as machine code for this processor. `layers.Layers` says what they do."""
