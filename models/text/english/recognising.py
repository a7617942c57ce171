"""Tells English from other languages, for a voice that speaks whichever it is given."""

import re

# Common words that few other languages have. A dictionary would not do: it has their words too.
_ENGLISH = (
    "the and that with you this have from they were which would there their what said she his it "
    "of are not but when been our your chapter mr mrs now then them him into about could should "
    "who how why where here after before only just very some any each than does did went came "
    "one two three years people because its these those through between please costs paid"
)
_OTHER = (
    "der das und ist nicht ein eine ich sie le la les et est une des du que el los las y es una "
    "por con del il di che non um uma não het een en van ik je niet och att og ikke nie się na ve"
)
_EVIDENCE = dict.fromkeys(_ENGLISH.split(), 1) | dict.fromkeys(_OTHER.split(), -1)


def is_evidently_english(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text.lower())
    foreign_letters = sum(len(word) for word in words if not word.isascii())
    return sum(_EVIDENCE.get(word, 0) for word in words) > 0 and 4 * foreign_letters < len(text)
