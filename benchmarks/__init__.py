"""Measurements of speed and memory. docs/figures has their figures."""

# This switches telemetry off, also for the other programs that a benchmark starts.
import models  # noqa: F401
