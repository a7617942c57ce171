"""Measures Kokoro and Whisper on an accelerator: `python -m benchmarks.accelerator`."""
