"""This package clones a voice by fitting Kokoro to a clip."""
