"""Reads ordinals and Roman numerals, which only their neighbours tell from other things."""

import re

from models.text.multilingual.language import Around, Gender, Language
from models.text.multilingual.quantities import START, Quantities, around, closing_stop
from models.text.roman import NUMERAL, value_of
from models.text.rules import CAPITAL, Match, Rules, after, any_of, word_set

_ROMAN = rf"(?<![\w'’.-])(?P<numeral>{NUMERAL})(?<=[IVXLCDM])"
_END = r"(?![\w'’]|-\w|\.[A-Z]\.)"
_RANGE = r"(?<![\w'’.–-])([IVX]{1,6})(e?)[-–](?=([IVX]{1,6})e?(?![\w'’–-]))"
_WORDS = word_set("vie mie lie die mi vi di ci li ml cm mm dix div mix")
_SMALL = re.compile("[IVX]+|[IVXL]{3,}|X[LC][IVX]*")
# As in "les chapitres II et III", where the first word tells what the later numeral is.
_EARLIER_NUMERALS = re.compile(r"(?:[IVXLC]+(?:, | [a-zà]{1,3} | ?[-–] ?))+$")


class Numerals:
    def __init__(self, language: Language, quantities: Quantities) -> None:
        self._language, self._quantities = language, quantities
        suffix = rf"(?P<suffix>{any_of(language.ordinal_suffixes)})"
        number = rf"{START}(?=[0-9. ]{{1,14}}(?![0-9]))(?P<number>{quantities.whole})"
        self.ordinals = Rules("[0-9]")
        self.ordinals.add(rf"{number}\.?{suffix}(?![\w'’])")(self._suffixed)
        self.ordinals.add(rf"{number}\.?°(?! ?[CFK]\b| ?[0-9])")(self._with_degree_sign)
        if language.has_dotted_ordinals:
            self.ordinals.add(rf"{number}\.(?![0-9.])")(self._dotted)
        self.roman = Rules(r"[IVXLC](?:[IVXLCDM]|\b|[eè°ºª]|re\b)|\b[ivxlcm]{2}")
        self.roman.add(r"(?<![\w'’])(?=[ivxlcm]{2})([ivxlcdm]+)(e?)\b")(self._in_lower_case)
        self.roman.add(_RANGE)(self._roman_range)
        self.roman.add(rf"{_ROMAN}(?:{suffix}|°){_END}")(self._roman_ordinal)
        self.roman.add(rf"(?<![\w.])(?P<numeral>{NUMERAL})(?<=[IVXLCDM]){_END}\.?")(self._roman)

    def _value(self, match: Match) -> int:
        return int(self._quantities.split(match["number"])[0])

    def _suffixed(self, match: Match) -> str | None:
        if re.fullmatch("[0-9]+º", match[0]) and re.match(r" [CF]\b", after(match)):
            return None  # People type `º` for the degree sign.
        return self._language.suffixed(self._value(match), match["suffix"], around(match))

    def _with_degree_sign(self, match: Match) -> str | None:
        """People type the degree sign for `º`."""
        language, nearby = self._language, around(match)
        if "º" not in language.ordinal_suffixes:
            return None
        following = nearby.following.lower()
        is_ranked = following in language.ranked | language.labels
        is_placed = is_ranked or (
            nearby.previous in language.articles and language.gender_of(following)
        )
        if is_ranked and language.gender_of(following) == "feminine":
            return language.rank(self._value(match), nearby)
        is_item = not nearby.before.strip() and not re.match(" ?[-–0-9]", nearby.after)
        is_dated = re.match(rf"(?: de)? {any_of(language.months)}\b", nearby.after.lower())
        if is_placed or is_item or is_dated or "." in match[0][-2:]:
            return language.suffixed(self._value(match), "º", nearby)
        return None

    def _dotted(self, match: Match) -> str | None:
        language, nearby, number = self._language, around(match), self._value(match)
        if 1100 <= number < 2100:  # It is a year that ends a sentence.
            return None
        if nearby == Around():
            return language.ordinal(number)
        if language.is_dotted_ordinal(nearby):
            return language.rank(number, nearby) + closing_stop(match, language)
        is_list_item = not nearby.before
        return f"{language.ordinal(number, 'feminine')}ns," if is_list_item else None

    def _in_lower_case(self, match: Match) -> str | None:
        """Small capitals often lose their style, as in "le xixe siècle"."""
        language, nearby = self._language, around(match)
        is_ruler = nearby.previous in language.male_rulers | language.female_rulers
        is_placed = (
            is_ruler or nearby.previous in language.labels or nearby.following in language.centuries
        )
        return (
            match[1].upper() + match[2]
            if is_placed and value_of(match[1]) and match[0] not in _WORDS
            else None
        )

    def _roman_range(self, match: Match) -> str | None:
        first, last = value_of(match[1]) or 0, value_of(match[3]) or 0
        link = self._language.conjunction if last == first + 1 else self._language.to
        return f"{match[1]}{match[2]} {link} " if 0 < first < last else None

    def _roman_ordinal(self, match: Match) -> str | None:
        language, nearby, suffix = self._language, around(match), match["suffix"] or "º"
        numeral = match["numeral"]
        if not _SMALL.fullmatch(numeral) or suffix not in language.ordinal_suffixes:
            return None
        # One letter with a suffix may be a word: "Ver", "Io", "Va".
        is_word = len(numeral) == 1 and not re.fullmatch(
            "Ier|Ière|Ire|[VX](?:e|ème)|.[ºª°]", match[0]
        )
        if is_word or (match[0] == "Ire" and not nearby.previous):
            return None
        return language.suffixed(value_of(numeral) or 0, suffix, nearby)

    def _roman(self, match: Match) -> str | None:
        language, nearby, numeral = self._language, around(match), match["numeral"]
        number, stop = value_of(numeral) or 0, "." * match[0].endswith(".")
        label = Around(_EARLIER_NUMERALS.sub("", nearby.before)).previous
        if label in language.labels and numeral not in ("C", "D", "M"):
            return language.labelled(label, number) + stop
        if len(numeral) > 4 and numeral[0] == "M":
            return (language.year(number, Around()) or language.cardinal(number)) + stop
        if not _SMALL.fullmatch(numeral):
            return None
        if nearby.following.lower() in language.months and len(numeral) > 1 and not stop:
            return language.day(number, nearby)  # As in "via XX Settembre".
        if gender := self._ruler(match, nearby):
            ordinal = language.regnal(number, gender, nearby)
        elif self._is_before_noun(match, nearby):
            ordinal = language.rank(number, nearby)
        else:
            return language.cardinal(number) + stop if _stands_alone(match, nearby) else None
        return ordinal + (closing_stop(match, language) if language.has_dotted_ordinals else stop)

    def _is_before_noun(self, match: Match, nearby: Around) -> bool:
        language, noun = self._language, nearby.following
        if language.has_dotted_ordinals:
            return match[0].endswith(".") and bool(noun) and language.is_dotted_ordinal(nearby)
        if match[0].endswith(".") or not language.gender_of(noun) or noun.isupper():
            return False
        is_plain = len(match[0]) > 1 or noun.istitle()
        if noun.lower() in language.centuries | language.labels:
            is_plain = True
        elif not nearby.before:
            return False
        return is_plain and (nearby.previous in language.articles or len(match[0]) > 1)

    def _ruler(self, match: Match, nearby: Around) -> Gender | None:
        """Return the gender of the ruler whose name the numeral follows, if it follows one."""
        language, name, has_stop = self._language, nearby.previous, match[0].endswith(".")
        is_letter = len(match["numeral"]) == 1
        is_before_name = nearby.following.istitle() and language.gender_of(nearby.following)
        if is_letter and has_stop and is_before_name and not language.has_dotted_ordinals:
            return None  # It is an initial.
        names = {name, name.removesuffix("s")}
        if names & language.female_rulers:
            return "feminine"
        is_name = re.search(rf"{CAPITAL}[a-zà-ÿ]+ $", nearby.before) and language.gender_of(
            name.title()
        )
        is_marked = not is_letter and (has_stop or not language.has_dotted_ordinals)
        return "masculine" if names & language.male_rulers or (is_name and is_marked) else None


def _stands_alone(match: Match, nearby: Around) -> bool:
    """Tell a numeral from a letter, and from a word in capitals such as the Italian "VI"."""
    if not nearby.before:
        is_heading = re.match(r"$| ?[-–—:)]", nearby.after) or match[0] == "I."
        return bool(is_heading) or len(match["numeral"]) > 1
    is_among_capitals = f"{nearby.before[-5:]}{nearby.after[:5]}".isupper()
    return len(match["numeral"]) > 1 and not (match["numeral"] == "VI" and is_among_capitals)
