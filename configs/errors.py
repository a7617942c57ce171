class SetupError(Exception):
    """The installation cannot work as it is set up. The message is for the operator."""
