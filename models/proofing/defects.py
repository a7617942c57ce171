from enum import StrEnum


class Defect(StrEnum):
    """These can be wrong with a take. The API and the database call them `flaws`."""

    NOT_NUMBERS = "not_numbers"
    RUNAWAY = "runaway"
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


# A take with one of these is never delivered, even if no other is better.
UNPLAYABLE = frozenset({Defect.NOT_NUMBERS, Defect.RUNAWAY})
NO_SOUND = UNPLAYABLE | {Defect.SILENT}

DESCRIPTIONS = {
    Defect.NOT_NUMBERS: "some samples are not numbers",
    Defect.RUNAWAY: "the model did not finish it",
    Defect.SILENT: "it is silent",
    Defect.CLIPPED: "it is clipped",
    Defect.TOO_SHORT: "it is far too short for its text",
    Defect.TOO_LONG: "it is far too long for its text",
    Defect.END_LOST: "the end is lost",
    Defect.WORDS_MISSING: "words are missing",
    Defect.WORDS_REPEATED: "words are repeated",
    Defect.WORDS_ADDED: "words are added",
    Defect.REFERENCE_LEAKED: "words of the voice's clip are added",
    Defect.WORDS_WRONG: "other words are said",
}
