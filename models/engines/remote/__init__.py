"""Engines behind vLLM-Omni servers."""
