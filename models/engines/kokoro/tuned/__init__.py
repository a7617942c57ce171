"""This package compiles Kokoro's heavy layers for the CPU. `layers.Layers` specifies them."""
