"""Reads the signs between numbers, and the numbers that no more specific rule has read."""

import re
import unicodedata

from models.text.english.grammar import is_name
from models.text.english.number_words import (
    DECIMAL,
    FRACTION,
    START,
    WHOLE,
    cardinal,
    digits,
    ordinal,
    plural,
    quantity,
    year,
)
from models.text.rules import Match, Rules, after, before, table, word_after, word_before, word_set

TYPOGRAPHY = Rules(r"[^\x00-\x7f‘’“”—]")
PREFIXES = Rules("[0-9]")
SIGNS = Rules("[0-9]")
RULES = Rules("[0-9]")

LONGEST_UNGROUPED = 9  # More digits than this without commas are a code.

_OPERATORS = table(
    "+ plus, - minus, − minus, * times, × times, x times, ÷ divided by, / divided by, = equals, "
    "< is less than, > is greater than"
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_IDIOMS = table(
    "24/7 twenty-four seven, 24-7 twenty-four seven, 9/11 nine eleven, 50/50 fifty-fifty, "
    "50-50 fifty-fifty, 20/20 twenty-twenty, 401(k) four oh one k, 401k four oh one k"
)
_DECIMAL_COMMA = (
    r"([0-9]{1,3}(?:\.[0-9]{3}){1,6}|[0-9]{1,9})"
    r",([0-9]{1,2}|[0-9]{4,9}|(?<=\b0,)[0-9]{3})(?![0-9]|[.,][0-9])"
)
_LISTED = word_set(
    "pages chapters verses lines numbers items rooms figures tables steps rows columns sections"
)
_SHORT_UNIT = r"(?:%|°[CF]?|s|st|nd|rd|th| ?(?:[kcm]?[mg]|ft|lbs?|[KMGT]B))"


@TYPOGRAPHY.add("[¼-¾⅐-⅞]|⁄")
def _vulgar_fraction(match: Match) -> str:
    return unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")


@TYPOGRAPHY.add(r"(?:(?<=[0-9])|(?<=\b[a-ln-z]))⁻?[⁰¹²³⁴-⁹]+")
def _superscript(match: Match) -> str:
    return f"^{match[0].translate(_SUPERSCRIPTS)}"


@TYPOGRAPHY.add("[₀-₉①-⑳]+")
def _subscript(match: Match) -> str:
    return unicodedata.normalize("NFKC", match[0])


@PREFIXES.add(r"(?<![\w/.,:])(?<![0-9] )[1-9][0-9]{0,2}(?: [0-9]{3}){1,6}(?![\w/:]|,[0-9]| [0-9])")
def _grouped_by_spaces(match: Match) -> str | None:
    is_two_numbers = is_name(word_before(match)) and " 0" not in match[0]
    return None if is_two_numbers else match[0].replace(" ", ",")


@PREFIXES.add(rf"{START}{_DECIMAL_COMMA}")
def _decimal_comma(match: Match) -> str | None:
    """A comma that cannot part thousands is a decimal point, unless the numbers are a list."""
    is_amount = before(match, 1) in ("$", "£", "€") or re.match(r" ?[€%°]", after(match))
    is_list = word_before(match).lower() in _LISTED
    is_list |= (before(match, 1), after(match, 1)) == ("(", ")")  # They are coordinates.
    is_list |= bool(re.fullmatch("[12][0-9]{3},[12][0-9]{3}", match[0]))  # They are years.
    is_list |= bool(re.match(r",? (?:and|or) [0-9]+(?![0-9]|[.,][0-9])", after(match)))
    return None if is_list and not is_amount else f"{match[1].replace('.', ',')}.{match[2]}"


@SIGNS.add(rf"{START}([0-9](?:\.[0-9]+)?)[eE]\+?(-?[0-9]{{1,3}})\b")
def _scientific(match: Match) -> str:
    return f"{match[1]} times 10^{match[2]}"


@SIGNS.add(r"(?<![\w/.,-])(?:24[/-]7|9/11|50[/-]50|20/20|401\(k\)|401k)(?![\w/%-])")
def _idiom(match: Match) -> str:
    return _IDIOMS[match[0]]


@SIGNS.add(r"(?:(?<=[0-9)])|(?<=\b[a-ln-z]))\^(-?[0-9]+)")
def _power(match: Match) -> str:
    return {"2": " squared", "3": " cubed"}.get(
        match[1], f" to the power of {match[1].replace('-', 'minus ')}"
    )


@SIGNS.add(r"(?<=[0-9])( ?(?:[cmk]?m|in|ft)\.?|[\"”″'′]) [x×] (?=[0-9])")
def _size(match: Match) -> str:
    return f"{match[1].replace('in', 'inches').rstrip('.')} by "


@SIGNS.add(r"(?:(?<=[0-9)])|(?<=\b[a-z])) ?([-−+*×x÷<>]|(?<= )/(?= )) ?(?=[0-9(])")
def _operator(match: Match) -> str | None:
    sign, is_after_digit = match[1], before(match, 1).isdecimal()
    in_equation = re.match(r"[-−+*×x÷/()0-9. ]*=", after(match)) or re.search(
        r"=[-−+*×x÷/()0-9a-z. ]{1,8}$", before(match)
    )
    if sign in "x×" and not in_equation:
        is_power = re.match(r"10 to the power", after(match))
        return (" times " if is_power else " by ") if is_after_digit else None
    return f" {_OPERATORS[sign]} " if in_equation or sign not in "-/" else None


@SIGNS.add(rf"{START}([0-9]{{1,6}}) / ([0-9]{{1,6}})(?![0-9]| ?/)")
def _spaced_fraction(match: Match) -> str:
    are_years = len(match[1]) == len(match[2]) == 4
    return f"{match[1]}{', ' if are_years else '/'}{match[2]}"


@SIGNS.add(rf"{START}(?<![-–])({DECIMAL}{_SHORT_UNIT}?)(?:[-–]| [-–] )(?=({DECIMAL})([-–/][0-9])?)")
def _range(match: Match) -> str | None:
    if match[3] or re.match(r"0[0-9]", match[2]):
        return None  # A chain, a mixed number or a code.
    return f"{match[1]} {'and' if word_before(match).lower() == 'between' else 'to'} "


@PREFIXES.add(r"(?<![^\s(\[=“\"])(?<![0-9] )([-−–+~<>])(?=[$£€]?\.?[0-9])")
def _sign(match: Match) -> str:
    return {"+": "plus ", "~": "about ", "<": "less than ", ">": "more than "}.get(
        match[1], "minus "
    )


@PREFIXES.add(r"(?<!\w)[#№] ?(?=[0-9])(?<!# )")
def _number_sign(match: Match) -> str:
    return "number "


@RULES.add(rf"{START}({FRACTION})(?ai:(?:st|nd|rd|th)s?\b)?")
def _fraction(match: Match) -> str:
    numerator, denominator = re.split("[ /-]", match[1])[-2:]
    if match[1] == "1/2" and word_after(match) in ("a", "an", "the"):
        return "half"
    if re.search(r"(?i)\b(?:scor|rat|mark|grade)\w*(?: \w+)? $", before(match)):
        return f"{cardinal(numerator)} out of {cardinal(denominator)}"
    if re.search(r"(?i)\bpressure(?: \w+)? $", before(match)):
        return f"{cardinal(numerator)} over {cardinal(denominator)}"
    words = quantity(match[1])
    return re.sub("(?<!ve)s$", "", words) if re.match("-[a-z]", after(match)) else words


@RULES.add(rf"{START}({WHOLE})(?ai:st|nd|rd|th)(s?)\b")
def _ordinal(match: Match) -> str:
    words = ordinal(match[1]) + match[2]
    is_round = re.fullmatch(r"one \w+th", words) and word_before(match).lower() == "the"
    return words.removeprefix("one ") if is_round else words


@RULES.add(rf"{START}({WHOLE})['’]?s\b")
def _plural(match: Match) -> str:
    return plural(cardinal(match[1]))


@RULES.add(rf"{START}({DECIMAL})(x|×|bn|m|k)(?!\w)")
def _multiple(match: Match) -> str:
    scale = {"bn": "billion", "m": "million", "k": "thousand"}.get(match[2], "times")
    return f"{quantity(match[1])} {scale}"


@RULES.add(DECIMAL)
def _in_a_list(match: Match) -> str:
    return " " * bool(re.search("[0-9],$", before(match, 2))) + _number(match)


def _number(match: Match) -> str:
    number = match[0]
    if not number.isdecimal():
        return quantity(number)
    if len(number) > LONGEST_UNGROUPED or (number[0] == "0" and len(number) > 1):
        return digits(number)
    if before(match, 1).isalpha() or after(match, 1).isalpha():  # A model or a serial number.
        return digits(number) if len(number) > 4 else year(number)
    is_label = word_before(match).lower() in ("room", "flight", "route", "suite", "boeing")
    return year(number) if is_label and len(number) <= 4 else cardinal(number)
