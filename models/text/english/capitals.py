"""Words in capitals become words, since engines would spell them. Initials stay as they are."""

import re

from models.text.english.dictionary import can_be_initials, is_word
from models.text.english.grammar import DETERMINERS, SMALL_WORDS
from models.text.rules import Match, Rules, starts_sentence, word_before, word_set

RULES = Rules("[A-ZÀ-Þ]{2}|I['’][A-Z]")

LONGEST_INITIALS = 4

_WORD = r"[A-ZÀ-ÖØ-Þ]+(?:['’][A-Z]+)*(?![\w&])"
_SHORT_WORDS = SMALL_WORDS | word_set("me be go up oh ah ha am us ye lo ox hi")
# Initials when they stand among ordinary words, though the dictionary has them as words.
_ALSO_INITIALS = word_set("US IT AM AD UPS LED SAT IRA ETA EST IOU DOS PAC")


@RULES.add(rf"(?<![\w&])(?<!\w['’])(?<![A-Z]\.){_WORD}(?:[-—,;:!?.…\"“”‘’' ]{{1,4}}{_WORD})*")
def _run(match: Match) -> str | None:
    words = re.findall(_WORD, match[0])
    if all(len(word) == 1 for word in words):
        return None
    is_shouted = len(words) > 1 and any(map(_is_plainly_a_word, words))
    is_shouted |= all(word.lower() in _SHORT_WORDS for word in words) and len(words) > 1
    previous = word_before(match)

    def recase(word: Match) -> str:
        is_first = word.start() == 0
        if _is_initials(word[0], is_shouted, previous if is_first else ""):
            return word[0]
        if word[0] == "A" and not re.match(" [A-Z]", word.string[word.end() :][:2]):
            return "A"
        opens = starts_sentence(match if is_first else word) or re.match("I['’]", word[0])
        return word[0].capitalize() if opens else word[0].lower()

    return re.sub(_WORD, recase, match[0])


def _is_plainly_a_word(word: str) -> bool:
    if word in _ALSO_INITIALS or len(word) == 1 or can_be_initials(word):
        return False
    return word.lower() in _SHORT_WORDS if len(word) == 2 else is_word(word)


def _is_initials(word: str, is_shouted: bool, previous: str) -> bool:
    if len(word) == 1:
        return not (word == "A" and is_shouted)
    if word in _ALSO_INITIALS:
        is_after_number = word in ("AM", "AD") and previous.islower()
        return is_after_number or not is_shouted or (word == "US" and previous == "the")
    if word == "WHO":
        return previous.lower() in DETERMINERS
    stem = re.sub("['’]S$", "", word)
    if stem.lower() in _SHORT_WORDS:
        return False
    if can_be_initials(stem) or not re.search("[AEIOUYÀ-Þ]", stem):
        return stem not in ("HMM", "SHH", "PSST")
    if is_word(stem):
        return len(stem) == 2 and not is_shouted
    return len(stem) <= LONGEST_INITIALS - is_shouted
