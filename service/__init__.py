"""The HTTP side. It plans jobs and reports on them, and never loads an engine."""
