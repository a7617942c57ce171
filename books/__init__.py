"""From the bytes of a manuscript to a planned job. Both the API and the workers use it."""
