"""Groups the names in a book into characters."""
