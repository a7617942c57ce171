"""Runs Kokoro's stock voices on ONNX Runtime, for installations that have no torch."""
