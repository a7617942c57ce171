"""The FastAPI application. Whatever can block runs in a thread."""
