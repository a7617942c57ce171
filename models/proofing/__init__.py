"""This package checks a take, by its signal and by what a transcriber heard in it."""
