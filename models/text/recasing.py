from models.text.english import capitals
from models.text.english.recognising import is_evidently_english
from models.text.tracked_text import Wording


def recase(text: str) -> str:
    """Words in sentence case, if they are all in capitals, as some data sets' transcripts are."""
    if not (text.isupper() and " " in text):
        return text
    if not is_evidently_english(text):
        return text.capitalize()
    wording = Wording(text)
    capitals.RULES.apply(wording)
    return wording.text
