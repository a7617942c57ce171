"""Damages sound input at random, and checks that only our own errors come of it."""
