import re

from models.text.cleaning import clean, has_words
from models.text.recasing import recase

_CLOSED = re.compile(r"[.!?…。！？।؟۔։][\"'’”»」』)\]]*$")
_ENDS_IN_HAN_OR_KANA = re.compile(r"[\u3040-\u30ff\u3400-\u9fff][\"'’”»」』)\]]*$")


def tidy_transcript(text: str | None) -> str | None:
    """None if it is missing or has no words. Else it ends in a stop of its own script, or a model
    would run it on into the text that follows."""
    text = recase(clean(text or ""))
    if not has_words(text):
        return None
    if _CLOSED.search(text):
        return text
    text = text.rstrip(",;:，、；： ")
    return text + ("。" if _ENDS_IN_HAN_OR_KANA.search(text) else ".")
