"""Expands titles, other abbreviations, and symbols that stand for words."""

import re

from models.text.english.dates import MONTHS
from models.text.english.grammar import stop
from models.text.rules import CAPITAL, Match, Rules, after, any_of, before, table, word_before

RULES = Rules()
SYMBOLS = Rules(r"[^\w\s.,;:!?'\"‘’“”()—…-]|[α-ωΔΣΩ]")

_ALWAYS_TITLES = table(
    "Mr Mister, Mrs Missus, Messrs Messieurs, Mme Madame, Mlle Mademoiselle, Sgt Sergeant, "
    "Capt Captain, Lieut Lieutenant, Cpl Corporal, Cmdr Commander, Supt Superintendent"
)
_BEFORE_NAMES = table(
    "Ms Miz, Mx Mix, Prof Professor, Rev Reverend, Revd Reverend, Fr Father, Hon Honorable, "
    "Gen General, Col Colonel, Maj Major, Lt Lieutenant, Adm Admiral, Cdr Commander, Pvt Private, "
    "Brig Brigadier, Gov Governor, Sen Senator, Rep Representative, Pres President, "
    "Det Detective, Insp Inspector, Drs Doctors, Mt Mount, Ft Fort, Rt Right, Wm William"
)
_AFTER_NAMES = table(
    "Jr Junior, Jnr Junior, Sr Senior, Snr Senior, Esq Esquire, Inc Incorporated, Ltd Limited, "
    "Corp Corporation, Co Company, Bros Brothers, Dept Department, Univ University, "
    "Assn Association"
)
_BEFORE_NUMBERS = table(
    "no number, nos numbers, p page, pp pages, vol volume, vols volumes, ch chapter, chap chapter, "
    "fig figure, figs figures, sec section, sect section, para paragraph, op opus, apt apartment, "
    "ste suite, rm room, tel telephone, ext extension, est established, c circa, ca circa, "
    "b born, d died, art article, eq equation, pt part, bk book, sc scene"
)
_ANYWHERE = table(
    "etc et cetera, &c et cetera, approx approximately, dept department, govt government, "
    "misc miscellaneous, incl including, avg average, ibid ibid"
)
_MID_SENTENCE = table("e.g for example, i.e that is, viz namely, cf compare, vs versus")
_WEEKDAYS = table(
    "Mon Monday, Tue Tuesday, Tues Tuesday, Wed Wednesday, Thu Thursday, Thur Thursday, "
    "Thurs Thursday, Fri Friday, Sat Saturday, Sun Sunday"
)
_CALENDAR = _WEEKDAYS | {month[:end]: month for month in MONTHS for end in (3, None)}
_SYMBOLS = table(
    "& and, @ at, % percent, + plus, = equals, × times, ÷ divided by, ± plus or minus, − minus, "
    "≈ approximately, ≠ is not equal to, ≤ less than or equal to, ≥ greater than or equal to, "
    "∞ infinity, √ the square root of, ° degrees, § section, §§ sections, © copyright, "
    "℗ production copyright, № number, $ dollar, £ pound, € euro, ¥ yen, ¢ cent"
)
_GREEK = table(
    "α alpha, β beta, γ gamma, δ delta, Δ delta, ε epsilon, θ theta, λ lambda, μ mu, π pi, "
    "σ sigma, Σ sigma, φ phi, ω omega, Ω omega"
)


def _in_capitals_too(words: dict[str, str]) -> str:
    return any_of([*words, *map(str.upper, words)])


@RULES.add(rf"\b({_in_capitals_too(_ALWAYS_TITLES)})\b\.?", words=_ALWAYS_TITLES)
def _title(match: Match) -> str | None:
    if match[0] == "MR" and not re.match(" [A-Z]{2}", after(match)):
        return None
    return _ALWAYS_TITLES[match[1].title()] + ("" if after(match, 1) == " " else stop(match))


@RULES.add(rf"\b({_in_capitals_too(_BEFORE_NAMES)})\b(\.?)(?=[ -]{CAPITAL})", words=_BEFORE_NAMES)
def _title_before_name(match: Match) -> str | None:
    is_plain = match[1] in ("Ms", "Mx", "Prof", "Lt", "Mt", "Revd", "Rev", "Fr")
    return _BEFORE_NAMES[match[1].title()] if match[2] or is_plain else None


@RULES.add(rf"\b({_in_capitals_too(_AFTER_NAMES)})\b(?!-)\.?", words=_AFTER_NAMES)
def _after_name(match: Match) -> str | None:
    is_bare = not match[0].endswith(".")
    if is_bare and match[1].isupper() and match[1] not in ("JR", "LTD", "INC"):
        return None
    is_placed = re.search(rf"(?:{CAPITAL}[\w.'’]*,?|&|and) $", before(match))
    if match[1] == "CO" or (match[1] in ("Co", "Sr", "SR") and not is_placed):
        return None
    return _AFTER_NAMES[match[1].title()] + stop(match, names_follow=True)


@RULES.add(
    rf"\b(?<![.'’])((?ai:{any_of(_BEFORE_NUMBERS)}))\. ?(?=([0-9]+|[IVXL]+\b|[ivxl]{{2,}}\b))",
    words=_BEFORE_NUMBERS,
)
def _before_number(match: Match) -> str | None:
    short, number = match[1], match[2]
    if len(short) == 1 and (short.isupper() or re.search(r"[0-9] ?$", before(match))):
        return None  # An initial, or old pence.
    if short.lower() in ("c", "ca", "b", "d", "est") and not re.fullmatch("[0-9]{3,4}", number):
        return None
    is_word = short.lower() in ("no", "art", "chap", "fig", "figs", "sec", "sect", "apt")
    if is_word and (
        (number == "I" and short != "Chap") or word_before(match) in ("said", "of", "a")
    ):
        return None
    word = _BEFORE_NUMBERS[short.lower()]
    return f"{word if short.islower() else word.title()} "


@RULES.add(
    rf"(?<![\w.])((?ai:{any_of(_ANYWHERE)}))(?:\.|(?<=etc)\b|(?<=approx)\b)", words=_ANYWHERE
)
def _anywhere(match: Match) -> str:
    short = match[1].lower()
    if short in ("approx", "avg", "incl") and re.match(" [0-9]", after(match)):
        return _ANYWHERE[short]
    return _ANYWHERE[short] + stop(match, names_follow=short != "etc")


@RULES.add(rf"(?<![\w.])((?ai:{any_of(_MID_SENTENCE)}))\b\.?", words=_MID_SENTENCE)
def _mid_sentence(match: Match) -> str | None:
    is_initials = match[1].isupper() and match[1] != "VS"
    return None if is_initials else _MID_SENTENCE[match[1].lower()]


@RULES.add(rf"(?<=[a-z] )v\.?(?= {CAPITAL})", words=["v"])
def _versus(match: Match) -> str | None:
    return "versus" if word_before(match)[:1].isupper() else None


@RULES.add(rf"\b({any_of(_CALENDAR)})\.? ?[-–] ?({any_of(_CALENDAR)})\b", words=_CALENDAR)
def _span_of_days_or_months(match: Match) -> str:
    return f"{_CALENDAR[match[1]]} to {_CALENDAR[match[2]]}"


@RULES.add(
    rf"\b({any_of(_WEEKDAYS)})\b\.?(?=(,? (?:[0-9]|[JFMASOND][a-z]+\.? [0-9]))?)", words=_WEEKDAYS
)
def _weekday(match: Match) -> str | None:
    is_word = match[1] in ("Sat", "Sun", "Wed", "Mon", "Thu")
    is_cued = match[0].endswith(".") and word_before(match) in ("on", "next", "last", "every")
    if match[2]:
        return _WEEKDAYS[match[1]]
    return None if is_word and not is_cued else _WEEKDAYS[match[1]] + stop(match)


@SYMBOLS.add(r"\b(?:w/o\b|w/(?= )|and/or\b|c/o\b|[CF]#)")
def _shorthand(match: Match) -> str:
    words = {"w/o": "without", "w/": "with", "and/or": "and or", "c/o": "care of"}
    return words.get(match[0], f"{match[0][0]} sharp")


@SYMBOLS.add("[®™℠]")
def _trade_mark(match: Match) -> str:
    return ""


@SYMBOLS.add(r"==+|(?<!\w)\+{3,}|[-=]>|<[-=]")
def _drawn_line(match: Match) -> str:
    """Turn a line or arrow drawn with signs into an ornament, which is left out and reported."""
    return "→" if "<" in match[0] or ">" in match[0] else "═"


@SYMBOLS.add(any_of(_SYMBOLS))
def _symbol(match: Match) -> str:
    if match[0] == "©" and word_before(match).lower() == "copyright":
        return ""
    return _SYMBOLS[match[0]] + " " * (after(match, 1) in _SYMBOLS)


@SYMBOLS.add(rf"(?<![\u0370-\u03ff\u1f00-\u1fff]){any_of(_GREEK)}(?![\u0370-\u03ff\u1f00-\u1fff])")
def _greek_letter(match: Match) -> str:
    return _GREEK[match[0]]
