"""Tells English from other languages, for a voice that speaks whichever it is given."""

import re

from models.text.english.dictionary import is_word

FEWEST_WORDS = 3

_ENGLISH_WORDS = (
    "the and that with you this have from they were which would there their what said she his "
    "it of are not but when been our your chapter mr mrs"
)
_OTHER_WORDS = (
    "der das und ist nicht ein eine ich sie le la les et est une des du que el los las y es una "
    "por con del il di che non um uma não het een en van och att og ikke nie się na je ve bir"
)
_EVIDENCE = dict.fromkeys(_ENGLISH_WORDS.split(), 1) | dict.fromkeys(_OTHER_WORDS.split(), -1)


def is_evidently_english(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text.lower())
    if sum(not word.isascii() for word in words) > len(words) / 4:
        return False
    if evidence := sum(_EVIDENCE.get(word, 0) for word in words):
        return evidence > 0
    plain = re.findall(r"\b[^\W\d_]{2,}\b", text)
    uncapitalised = [word for word in plain if not word.istitle()]
    return len(plain) >= FEWEST_WORDS and bool(uncapitalised) and all(map(is_word, uncapitalised))
