"""Reads Roman numerals, which only their neighbours tell from words and initials."""

import re

from models.text.english.dictionary import is_word
from models.text.english.grammar import is_name
from models.text.english.number_words import cardinal, ordinal, year
from models.text.roman import NUMERAL, value_of
from models.text.rules import (
    CAPITAL,
    NAME,
    Match,
    Rules,
    after,
    any_of,
    before,
    starts_sentence,
    word_after,
    word_before,
    word_set,
)

RULES = Rules(r"[\u2160-\u217f]|\b(?:[IVXLCDM]{2}|[VXLC]\b|[ivxl]+\b|WW)|\w\.? I\b|^I\b")

_SMALL = "(?=[IVXLC])C?(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})"
_END = r"(?<=[IVXLCDMivxlc])(?!\w|['’](?!s\b)\w|\.[A-Z]\.)"
_LABELS = word_set(
    "chapter book part act scene volume section canto stanza psalm sonnet letter article title "
    "appendix annex table figure plate page number war type phase stage class grade level tier "
    "category group division episode season series mark bowl lesson unit stave adventure"
)
_RULERS = word_set(
    "king queen pope emperor empress tsar czar kaiser sultan pharaoh prince princess duke count "
    "earl shah patriarch"
)
_REGNAL_NAMES = word_set(
    "adrian albert alexander alfonso amenhotep antiochus baldwin benedict boniface carlos casimir "
    "catherine charles christian clement cleopatra conrad constantine cyrus darius david edmund "
    "edward elizabeth eric felipe ferdinand francis frederick friedrich george gregory gustav "
    "gustavus haakon harald harold henri henry innocent isabella ivan james john joseph julius "
    "justinian leo leopold louis ludwig malcolm manuel margaret margrethe mary maximilian mehmed "
    "michael mohammed murad napoleon nicholas olaf otto paul pedro peter philip pius ptolemy rama "
    "rameses ramesses ramses richard robert rudolf selim seti sixtus stephen suleiman theodosius "
    "thutmose umberto urban victor vladimir wilhelm willem william xerxes emmanuel"
)
_FORENAMES = _REGNAL_NAMES | word_set(
    "andrew anthony arthur ben benjamin bill bob christopher daniel donald frank fred harry "
    "howard jack joe kenneth martin matthew patrick ronald sam samuel thomas timothy tom walter"
)
# What follows the pronoun, and seldom a numeral.
_AFTER_PRONOUN = word_set(
    "am have do think know believe mean say suppose hope want wish feel see shall must can cannot "
    "should never love like need read wrote thought knew"
)
_ALSO_INITIALS = word_set("IV VI XI XX XXX XL LI LV LX CC CV CI CL CD DC DI MC MD MI MM CM ML MV")


def _value(numeral: str) -> int:
    return value_of(numeral) or 0


@RULES.add("[\u2160-\u217f]+")
def _own_characters(match: Match) -> str | None:
    """These are numerals wherever they stand."""
    if not (value := value_of(match[0])):
        return None
    is_ruler = word_before(match).lower() in _REGNAL_NAMES
    return f"the {ordinal(value).capitalize()}" if is_ruler else cardinal(value)


@RULES.add(r"\bWW ?(II?|[12])\b")
def _world_war(match: Match) -> str:
    return f"World War {'one' if match[1] in 'I1' else 'two'}"


@RULES.add(
    rf"\b(?P<label>(?ai:{any_of(_LABELS)}s?)) (?P<numeral>{_SMALL}|{_SMALL.lower()}){_END}"
    rf"(?P<more>(?:(?:[-–]|, | and | to | or ){_SMALL}{_END}){{0,9}})",
    words=[*_LABELS, *(f"{label}s" for label in _LABELS)],
)
def _labelled(match: Match) -> str | None:
    label, numeral = match["label"], match["numeral"]
    if numeral in ("C", "L", "c", "l", "x") and label.lower() != "chapter":
        return None
    if numeral in ("X", "V") and label in ("letter", "mark", "type", "number"):
        return None
    if numeral in ("I", "i") and not match["more"] and _is_pronoun_after_label(match):
        return None

    def say(each: Match) -> str:
        is_pronoun = each[0] == "I" and each.end() == each.endpos and word_after(match)
        return "I" if is_pronoun else cardinal(_value(each[0]))

    more = re.sub("[IVXLC]+", say, re.sub("[-–]", " to ", match["more"]))
    return f"{label} {cardinal(_value(numeral))}{more}"


def _is_pronoun_after_label(match: Match) -> bool:
    label, following, previous = match["label"], word_after(match), word_before(match).lower()
    if f"{previous} {label.lower()}" == "world war":
        return False
    if previous in ("the", "a", "this", "that", "my", "every", "which", "what"):
        return not (label.istitle() and following and following not in _AFTER_PRONOUN)
    if label.islower():
        is_cited = label in ("chapter", "act", "scene", "volume", "section", "type", "phase")
        is_last = following == "of" or re.match(r"[.,;:)]|$", after(match))
        return not (is_cited and (is_last or (label, previous) == ("chapter", "in")))
    return following.lower() in _AFTER_PRONOUN


@RULES.add(rf"(?<![\w'’])(?P<name>{NAME}) (?P<numeral>(?=[IVX]){_SMALL}){_END}(?:\.(?= [a-z]))?")
def _after_a_name(match: Match) -> str | None:
    name, numeral, previous = match["name"], match["numeral"], word_before(match).lower()
    is_titled = previous in _RULERS
    is_ruler = is_titled or name.lower() in _REGNAL_NAMES or not name[0].isalpha()
    if len(numeral) == 1:
        if not is_ruler or not _is_numeral_and_no_letter(match, is_titled):
            return None
    elif not is_name(name):
        return None
    earlier = re.findall(r"\b[A-Z][a-z]+", re.split(r"\b[a-z]+\b", before(match))[-1])
    is_heir = _value(numeral) <= 4 and {name.lower(), *map(str.lower, earlier)} & _FORENAMES
    if is_ruler or is_heir:
        return f"{name} the {ordinal(_value(numeral)).capitalize()}"
    if numeral == "IV" and starts_sentence(match) and word_after(match).islower():
        return None  # As in "Start IV fluids".
    return f"{name} {cardinal(_value(numeral))}"


def _is_numeral_and_no_letter(match: Match, is_titled: bool) -> bool:
    initial = re.match(rf"\. ({NAME})", after(match))
    if match[0].startswith("Malcolm X") or (initial and is_name(initial[1]) and not is_titled):
        return False
    following = word_after(match)
    if match["numeral"] != "I" or following == "of" or re.match(r"[.,;:)]|['’]s|$", after(match)):
        return True
    if following in _AFTER_PRONOUN or not match["name"][0].isalpha():
        return False
    is_placed = word_before(match).lower() in ("", "of", "under", "by", "when")
    return is_titled or (following.islower() and is_placed)


@RULES.add(
    rf"^({_SMALL}){_END}(?=\.?$|[.:)] (?!{CAPITAL}\.)[\"“‘']?{CAPITAL})",
    rf"^({_SMALL})(?=\.? ?[—–] ?(?:A )?[A-Z]{{2}}[^a-z]{{0,200}}$)",
    rf"^((?=[IVXL]{{2}}){_SMALL})(?=\.?(?: ?[—–] ?| - | )[A-Z][a-z ])",
)
def _heading(match: Match) -> str | None:
    is_letter = match[1] in ("C", "L", "CC", "CV", "XXX") and after(match) != "."
    return None if is_letter else cardinal(_value(match[1])).capitalize()


@RULES.add(rf"\b({NUMERAL})(?<=[IVXLCDM]{{2}})(th|st|nd|rd)?\b")
def _alone(match: Match) -> str | None:
    numeral, value = match[1], _value(match[1])
    if match[2] or word_after(match).lower() in ("century", "dynasty", "olympiad"):
        return ordinal(value)
    is_doubtful = len(numeral) <= 3 and re.search("[CDM]", numeral)
    if numeral in _ALSO_INITIALS or is_doubtful or (is_word(numeral) and "II" not in numeral):
        return None
    return year(value) if value > 1000 else cardinal(value)
