"""Each module here reads one format of prose into blocks."""
