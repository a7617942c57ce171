"""This package compiles Piper's convolutions for the processor at hand."""
