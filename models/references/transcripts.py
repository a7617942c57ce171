import re

from models.text.cleaning import CLOSERS, ends_with_stop, has_words
from models.text.english import capitals
from models.text.languages import looks_english
from models.text.tracked_text import TrackedText
from rhapsode_schema.text import clean

_ENDS_IN_HAN_OR_KANA = re.compile(rf"[\u3040-\u30ff\u3400-\u9fff][{CLOSERS}]*$")


def tidy_transcript(text: str | None) -> str | None:
    """Return None if there are no words. Otherwise end them with a full stop of their own script,
    or a model would run them on into the text that follows."""
    text = recase(clean(text or ""))
    if not has_words(text):
        return None
    if ends_with_stop(text):
        return text
    text = text.rstrip(",;:，、；： ")
    return text + ("。" if _ENDS_IN_HAN_OR_KANA.search(text) else ".")


def recase(text: str) -> str:
    """Put a text in sentence case if it is all in capitals, as some data sets' transcripts are."""
    if not (text.isupper() and " " in text):
        return text
    if not looks_english(text):
        return text.capitalize()
    tracked = TrackedText(text)
    capitals.RULES.apply(tracked)
    return tracked.text
