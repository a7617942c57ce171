"""This package turns an author's text into the segments that an engine is given."""
