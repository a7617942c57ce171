"""This package runs Kokoro-82M in torch, and fits voices to a clip."""
