"""Large models: in process through their makers' packages, or behind vLLM-Omni servers."""
