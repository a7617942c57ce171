"""How the service fares with long books, full databases, many clients and many workers."""
