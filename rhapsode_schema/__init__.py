"""What the service takes and gives, declared once for the routes, the client and the command line.

It needs only pydantic. It has a name of its own because the client must work beside a user's own
`configs` or `models`.
"""
