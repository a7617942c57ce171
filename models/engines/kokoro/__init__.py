"""Kokoro-82M in torch, and voices fitted to a clip."""
