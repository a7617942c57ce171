"""The background chores that every API process runs."""
