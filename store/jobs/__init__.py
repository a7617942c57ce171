"""The queries that submit, control and read jobs."""
