"""Readers of manuscripts. Each gives a `Script`."""
