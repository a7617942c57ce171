class MarkupError(Exception):
    """SSML or IPA that cannot be read. The message names the cause and the remedy."""
