"""Reads dates, years and decades."""

import re
from functools import partial

from models.text.english.grammar import DETERMINERS, is_plural, stop
from models.text.english.measures import UNIT_FOLLOWS
from models.text.english.number_words import START, cardinal, ordinal, pair, plural, year
from models.text.rules import Match, Rules, after, any_of, before, word_after, word_before, word_set

RULES = Rules("[0-9]")
YEARS = Rules("[0-9]")
IN_FIGURES = {"month": Rules("[0-9]"), "day": Rules("[0-9]")}  # By which of them comes first.

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_BY_START = {month[:3].lower(): month for month in MONTHS}
_SHORT = any_of([*(start for start in _BY_START if start != "may"), "sept"])
_MONTH = rf"(?P<month>(?ai:{any_of(list(MONTHS))}\b|{_SHORT}\b\.?))"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])(?ai:st|nd|rd|th|d)?"
_DAYS = rf"(?P<day>{_DAY})(?:(?P<link> ?[-–] ?| to | and | or )(?P<last>{_DAY}))?"
_END = r"(?![\w%]|[.,:/][0-9])"
_YEAR = rf"(?:(?P<comma>,?) (?P<year>[12][0-9]{{3}}){_END})?"
_ERA = r"(?:B\.? ?C\.?E|B\.? ?C|A\.? ?D|C\.?E)\b\.?"
_ALSO_WORDS = word_set("may march mar august dec sep")
_BEFORE_YEARS = DETERMINERS | word_set(
    "in since until till during circa year before after early late mid spring summer autumn fall "
    "winter born died copyright"
)
_SIGNS = ("plus", "minus", "times", "equals", "divided", "percent", "million")
_BEFORE_COUNTS = re.compile(
    rf"\b(?:{any_of(_SIGNS)}|costs?|paid|sold|scored|counted|totall?ed|nearly|almost|over|exactly"
    r"|(?:more|less|fewer) than|(?:total|sum|population|score|crowd) (?:of|is|was)) $"
)


def say_date(day: int, month: int, year_text: str, *, day_first: bool) -> str | None:
    if not (1 <= day <= 31 and 1 <= month <= 12):
        return None
    name = MONTHS[month - 1]
    words = f"the {ordinal(day)} of {name}" if day_first else f"{name} {ordinal(day)}"
    if not year_text:
        return words
    return f"{words}, {pair(year_text) if len(year_text) == 2 else year(year_text)}"


def _year_first(match: Match, day_first: bool) -> str | None:
    date = say_date(int(match[4]), int(match[3]), match[1], day_first=day_first)
    return date and _one_article(match, date) + " at " * bool(match[5])


def _year_last(match: Match, day_first: bool) -> str | None:
    first, second = int(match[1]), int(match[3])
    if len(match[4]) == 2 and match[2] != "/" and len(match[0]) < len("01-02-03"):
        return None  # A version, or a count such as 1-2-10.
    day_first = first > 12 or ((day_first or match[2] == ".") and second <= 12)
    day, month = (first, second) if day_first else (second, first)
    date = say_date(day, month, match[4], day_first=day_first)
    return date and _one_article(match, date)


def _without_year(match: Match, day_first: bool) -> str | None:
    first, second = int(match[1]), int(match[2])
    is_dated = re.search(r"(?i)\b(?:on|until|due|dated|\w+day,?) $", before(match))
    if not is_dated or match[0] in ("24/7", "9/11") or word_after(match) == "of":
        return None
    day_first = first > 12 or (day_first and second <= 12)
    day, month = (first, second) if day_first else (second, first)
    return say_date(day, month, "", day_first=day_first)


for _first, _rules in IN_FIGURES.items():
    for _pattern, _reading in {
        rf"([12][0-9]{{3}})([-/.])([0-9]{{1,2}})\2([0-9]{{1,2}})(?:(T)|{_END})": _year_first,
        rf"([0-9]{{1,2}})([-/.])([0-9]{{1,2}})\2([12][0-9]{{3}}|[0-9]{{2}}){_END}": _year_last,
        rf"([0-9]{{1,2}})/([0-9]{{1,2}}){_END}": _without_year,
    }.items():
        _rules.add(START + _pattern)(partial(_reading, day_first=_first == "day"))


@RULES.add(rf" ?[-–] ?(?={_MONTH} [0-9])", rf" ?[-–] ?(?={_DAY} {_MONTH})")
def _between_dates(match: Match) -> str | None:
    is_after_date = re.search(rf"\b{_MONTH}(?: {_DAY})?(?:,? [0-9]{{4}})?$", before(match))
    return " to " if is_after_date else None


@RULES.add(
    rf"{START}(?P<day>{_DAY})[-/]{_MONTH}(?:[-/](?P<year>[0-9]{{4}}|[0-9]{{2}}))?{_END}(?! [0-9])",
    rf"\b{_MONTH}[-/](?P<day>{_DAY})(?:[-/](?P<year>[0-9]{{4}}|[0-9]{{2}}))?{_END}(?! [A-Z])",
)
def _as_in_spreadsheets(match: Match) -> str | None:
    if _may_be_no_month(match):
        return None
    day, month = _number(match["day"]), MONTHS.index(_month(match)) + 1
    return say_date(day, month, match["year"] or "", day_first=match[0][0].isdecimal())


@RULES.add(rf"{START}(?<![:$£€]){_DAYS} (?P<of>of )?{_MONTH}(?! {_DAY}\b(?!:)){_YEAR}")
def _day_and_month(match: Match) -> str | None:
    if _may_be_no_month(match) and not match["of"]:
        return None
    words = _one_article(match, f"the {_days(match, 'the ')} of {_month(match)}")
    return words + _year(match) + stop(match)


@RULES.add(rf"\b{_MONTH} (?P<the>the )?{_DAYS}{_END}{_YEAR}")
def _month_and_day(match: Match) -> str | None:
    is_count = word_before(match).lower() == "in" and is_plural(word_after(match))
    if _may_be_no_month(match) or (is_count and not match["year"]):
        return None
    return f"{_month(match)} {match['the'] or ''}{_days(match, '')}{_year(match)}"


@RULES.add(rf"\b{_MONTH}(?P<comma>,| of|) (?P<year>[12][0-9]{{3}}){_END}(?![-–][0-9])")
def _month_and_year(match: Match) -> str:
    return _month(match) + _year(match)


@RULES.add(
    rf"{START}([0-9]{{1,4}} ?{_ERA}) ?[-–] ?(?=[0-9]|{_ERA} [0-9]|circa )",
    rf"{START}([0-9]{{1,4}}) ?[-–] ?(?={_ERA} [0-9]|circa [0-9]|present\b)",
)
def _span_across_eras(match: Match) -> str:
    return f"{match[1]} {'and' if word_before(match).lower() == 'between' else 'to'} "


@RULES.add(rf"{START}([0-9]{{1,4}})(?: ?[-–] ?([0-9]{{1,4}}))? ?({_ERA})")
def _era_after(match: Match) -> str:
    years = " to ".join(year(each) for each in match.group(1, 2) if each)
    return f"{years} {re.sub('[. ]', '', match[3])}{stop(match)}"


@RULES.add(rf"\b(A\.? ?D|C\.?E|B\.? ?C)\.? ([0-9]{{1,4}})(?: ?[-–] ?([0-9]{{1,4}}))?{_END}")
def _era_before(match: Match) -> str:
    years = " to ".join(year(each) for each in match.group(2, 3) if each)
    return f"{re.sub('[. ]', '', match[1])} {years}"


@RULES.add(rf"{START}([1-4])Q ?([0-9]{{4}}|[0-9]{{2}}){_END}")
def _quarter(match: Match) -> str:
    when = pair(match[2]) if len(match[2]) == 2 else year(match[2])
    return _one_article(match, f"the {ordinal(match[1])} quarter of {when}")


@RULES.add(rf"{START}(1[0-9]{{3}}|20[0-9]{{2}})(?: ?[-–] ?|/)([0-9]{{4}}|[0-9]{{1,2}}){_END}")
def _span_of_years(match: Match) -> str | None:
    first, last = match[1], match[2]
    whole = first[: 4 - len(last)] + last
    if not (first < whole < "2100" or first[2:] == "99") or re.match(r"-[0-9]", after(match)):
        return None
    if UNIT_FOLLOWS.match(after(match)):
        return None
    if _is_count(match) or ("/" in match[0] and int(whole) != int(first) + 1):
        return None
    link = "and" if word_before(match).lower() == "between" else "to"
    is_short = len(last) < 4 and whole[2] != "0" and first < whole
    return f"{year(first)} {link} {pair(whole[2:]) if is_short else year(max(whole, last))}"


@YEARS.add(r"(?<![\w.,])(?:['’‘]?([1-9]0)['’]?|([12][0-9]{2}0)['’ ]?)s\b")
def _decade(match: Match) -> str:
    return plural(cardinal(match[1]) if match[1] else year(match[2]))


@YEARS.add(r"(?<![\w.,!?])['’]([0-9]{2})(?![\w'’])")
def _short_year(match: Match) -> str:
    return pair(match[1])


@YEARS.add(rf"{START}(?:1[0-9]{{3}}|20[0-9]{{2}}){_END}")
def _plain_year(match: Match) -> str | None:
    return None if _is_count(match) else year(match[0])


def _is_count(match: Match) -> bool:
    """Four digits are a year unless they count something, or stand in a sum."""
    previous = word_before(match).lower()
    if previous in _BEFORE_YEARS or previous.endswith(("'s", "’s")):
        return False
    if previous in ("by", "from") and not match[0].endswith("00"):
        return False
    following = word_after(match)
    if following in ("more", "other", "new", "different", "extra"):
        return True
    return is_plural(following) or following in _SIGNS or bool(_BEFORE_COUNTS.search(before(match)))


def _may_be_no_month(match: Match) -> bool:
    return match["month"].rstrip(".") in _ALSO_WORDS and not match["year"]


def _month(match: Match) -> str:
    return _BY_START[match["month"][:3].lower()]


def _number(day: str) -> int:
    return int(re.sub(r"\D", "", day))


def _days(match: Match, article: str) -> str:
    first = ordinal(_number(match["day"]))
    if not match["last"]:
        return first
    link = match["link"].strip(" -–") or "to"
    return f"{first} {link} {article}{ordinal(_number(match['last']))}"


def _year(match: Match) -> str:
    return f"{match['comma']} {year(match['year'])}" if match["year"] else ""


def _one_article(match: Match, words: str) -> str:
    return words.removeprefix("the ") if word_before(match).lower() in DETERMINERS else words
