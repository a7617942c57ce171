from enum import StrEnum


class Flaw(StrEnum):
    """What can be wrong with a take."""

    NOT_NUMBERS = "not_numbers"
    SILENT = "silent"
    CLIPPED = "clipped"
    TOO_SHORT = "too_short"
    TOO_LONG = "too_long"
    END_LOST = "end_lost"
    WORDS_MISSING = "words_missing"
    WORDS_REPEATED = "words_repeated"
    WORDS_ADDED = "words_added"
    REFERENCE_LEAKED = "reference_leaked"
    WORDS_WRONG = "words_wrong"


NO_SOUND = frozenset({Flaw.NOT_NUMBERS, Flaw.SILENT})

DESCRIPTIONS = {
    Flaw.NOT_NUMBERS: "some samples are not numbers",
    Flaw.SILENT: "it is silent",
    Flaw.CLIPPED: "it is clipped",
    Flaw.TOO_SHORT: "it is far too short for its text",
    Flaw.TOO_LONG: "it is far too long for its text",
    Flaw.END_LOST: "the end is lost",
    Flaw.WORDS_MISSING: "words are missing",
    Flaw.WORDS_REPEATED: "words are repeated",
    Flaw.WORDS_ADDED: "words are added",
    Flaw.REFERENCE_LEAKED: "words of the voice's clip are added",
    Flaw.WORDS_WRONG: "other words are said",
}
