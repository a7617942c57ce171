"""Stores what people add to a project as they check it, and reads how it was rendered."""
