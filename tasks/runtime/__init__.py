"""The processes that claim work and run its stages."""
