import re

from models.text.cleaning import CLOSERS, clean, ends_with_stop, has_words
from models.text.recasing import recase

_ENDS_IN_HAN_OR_KANA = re.compile(rf"[\u3040-\u30ff\u3400-\u9fff][{CLOSERS}]*$")


def tidy_transcript(text: str | None) -> str | None:
    """None if it is missing or has no words. Else it ends in a stop of its own script, or a model
    would run it on into the text that follows."""
    text = recase(clean(text or ""))
    if not has_words(text):
        return None
    if ends_with_stop(text):
        return text
    text = text.rstrip(",;:，、；： ")
    return text + ("。" if _ENDS_IN_HAN_OR_KANA.search(text) else ".")
