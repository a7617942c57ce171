"""These large models run through their makers' packages, or behind vLLM-Omni servers."""
