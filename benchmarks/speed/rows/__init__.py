"""A module for each row of the table, found by its name.

Each has `CHARACTERS`, the length of its usual sample, and `measure(trial)`, which runs one round
and yields a `Comparison` or a `Wait` for each figure. It raises `MissingError` if it cannot run.
"""
