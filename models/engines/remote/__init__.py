"""These engines run behind vLLM-Omni servers."""
