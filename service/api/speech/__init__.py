"""The speech routes of OpenAI and vLLM-Omni: jobs that a client waits for."""
