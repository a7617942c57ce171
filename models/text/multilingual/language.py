"""Says what the rules need to know of a language. The default grammar is that of Romance."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple

from models.text.rules import table

Gender = Literal["masculine", "feminine", "neuter"]
Table = Mapping[str, str]
Words = frozenset[str]


class Noun(NamedTuple):
    one: str
    many: str
    gender: Gender


class Around(NamedTuple):
    """Holds the text just before and after a number, which shows its gender and case."""

    before: str = ""
    after: str = ""

    @property
    def previous(self) -> str:
        found = re.search(r"([^\W\d_]+)(?: |['’])$", self.before)
        return found[1].lower() if found else ""

    @property
    def following(self) -> str:
        found = re.match(r" ([^\W\d_]+)", self.after)
        return found[1] if found else ""


def phrases(entries: str) -> dict[str, str]:
    """Parse a table whose keys may have spaces, which are written as underscores."""
    return {key.replace("_", " "): value for key, value in table(entries).items()}


class Language(ABC):
    # A noun in a table is `singular` or `singular/plural`. A star marks it as feminine.
    units: Table
    currencies: Table  # By ISO code.
    cents: Table  # By ISO code, with `other` for the rest.
    signs: Table  # The ISO codes of signs that only this language has.
    symbols: Table
    titles: Table  # They stand before a name.
    before_numbers: Table
    mid_sentence: Table  # Their full stop never ends a sentence.
    anywhere: Table  # A word such as "million" has a singular and a plural here too.
    months: ClassVar[tuple[str, ...]]
    short_months: Table
    ordinal_suffixes: Table  # Each gives `masculine`, `feminine` or `short`, and `s` for a plural.

    scales: Words  # Such as "million".
    small_words: Words  # Articles, prepositions, conjunctions and pronouns.
    articles: Words
    labels: Words  # A Roman numeral after one of these is a number.
    centuries: Words
    ranked: Words = frozenset()  # A number before one of these may be an ordinal with no article.
    before_years: Words
    male_rulers: Words
    female_rulers: Words
    between: Words
    at_time: Words  # After one of these, `8.30` is a time.
    feminine_endings: ClassVar[str]  # A pattern.
    feminine: Words  # These two are the exceptions to it.
    masculine: Words
    plural_endings: ClassVar[tuple[str, ...]] = ("s",)

    decimal_mark = ","
    comma: str
    point: str
    whole_decimals = 2  # No more digits than this after the comma are read as one number.
    counted_digits = 24  # A longer number is read digit by digit.
    minus: str
    conjunction: str
    of: str
    to: str
    per: str
    ratio = ""  # What is said for the colon of 3:2, if it is not `to`.
    before_cents: str
    thousand = ""  # It is set if a number before this word agrees with the noun after it.
    telephone: str
    square: str
    cubic: str
    clock_word: str  # A pattern for what may follow a time, and is not said twice.
    afternoon: str  # A pattern for words after a time that call for a twelve-hour clock.
    time_marks = ":."
    date_format = "{day} {month} {year}"
    has_dotted_ordinals = False
    first_day_is_ordinal = True

    @abstractmethod
    def cardinal(self, number: int, gender: Gender | None = None) -> str:
        """`gender` is that of the noun which it counts, if there is one."""

    @abstractmethod
    def ordinal(self, number: int, gender: Gender = "masculine") -> str: ...

    @abstractmethod
    def denominator(self, number: int) -> Noun: ...

    @abstractmethod
    def plural(self, word: str) -> str: ...

    @abstractmethod
    def time(self, hour: int, minutes: int, half_of_day: str) -> str:
        """`half_of_day` is `a`, `p` or empty."""

    def noun(self, entry: str) -> Noun:
        one, _, many = entry.rstrip("*").partition("/")
        head, space, rest = one.partition(" ")
        gender: Gender = "feminine" if entry.endswith("*") else "masculine"
        return Noun(one, many or self.plural(head) + space + rest, gender)

    def gender_of(self, word: str) -> Gender | None:
        """Guess the gender of a noun, or return None if the word is plainly no noun."""
        word = word.lower()
        if len(word) < 2 or word in self.small_words:
            return None
        forms = {word, word.removesuffix("s"), word.removesuffix("es")}
        is_feminine = forms & self.feminine or re.search(f"(?:{self.feminine_endings})$", word)
        return "feminine" if is_feminine and not forms & self.masculine else "masculine"

    def is_plural_noun(self, word: str) -> bool:
        return word.endswith(self.plural_endings) and self.gender_of(word) is not None

    def is_plural(self, amount: float) -> bool:
        return amount != 1

    def count(self, number: int, around: Around, gender: Gender | None = None) -> str:
        """Say a number so that it agrees with the noun that follows."""
        noun = around.following
        if self.thousand and noun == self.thousand:
            noun = Around(after=around.after.removeprefix(f" {noun}")).following
            gender = gender or (None if self.is_plural_noun(noun) else "masculine")
        is_noun = number == 1 or self.is_plural_noun(noun)
        return self.cardinal(number, gender or (self.gender_of(noun) if is_noun else None))

    def year(self, number: int, around: Around) -> str | None:
        """Say four digits as a year, which agrees with no noun, or return None for a count."""
        is_count = around.following.islower() and self.is_plural_noun(around.following)
        is_year = 1000 <= number < 2100 and (around.previous in self.before_years or not is_count)
        return self.cardinal(number) if is_year else None

    def rank(self, number: int, around: Around) -> str:
        """Say an ordinal so that it agrees with its noun."""
        return self.ordinal(number, self.gender_of(around.following) or "masculine")

    def suffixed(self, number: int, suffix: str, around: Around) -> str:
        form, *plural = self.ordinal_suffixes[suffix].split()
        words = self.ordinal(number, "feminine" if form == "feminine" else "masculine")
        return " ".join(map(self.plural, words.split())) if plural else words

    def is_dotted_ordinal(self, around: Around) -> bool:
        """Tell whether a number with a full stop is an ordinal, or only ends a sentence."""
        return False

    def day(self, number: int, around: Around) -> str:
        is_ordinal = number == 1 and self.first_day_is_ordinal
        return self.ordinal(1) if is_ordinal else self.cardinal(number)

    def regnal(self, number: int, gender: Gender, around: Around) -> str:
        return self.ordinal(number, gender) if number <= 10 else self.cardinal(number)

    def labelled(self, label: str, number: int) -> str:
        is_ordinal = label in self.centuries and number <= 10
        return self.ordinal(number) if is_ordinal else self.cardinal(number)

    def fraction(self, numerator: int, denominator: int) -> str:
        part = self.denominator(denominator)
        return f"{self.cardinal(numerator, part.gender)} {part.many if numerator > 1 else part.one}"

    def half(self, gender: Gender) -> str:
        """Return the adjective, as in "half a litre"."""
        return self.denominator(2).one[:-1] + ("a" if gender == "feminine" else "o")

    def mixed(self, whole: str, numerator: int, denominator: int, gender: Gender) -> str:
        is_half = (numerator, denominator) == (1, 2)
        part = self.half(gender) if is_half else self.fraction(numerator, denominator)
        return f"{whole} {self.conjunction} {part}"

    def joined(self, number: str, noun: str) -> str:
        return f"{number} {noun}"

    def with_of(self, noun: str) -> str:
        return f"{self.of} {noun}"

    def powered(self, unit: Noun, is_cubic: bool) -> Noun:
        adjective = self.cubic if is_cubic else self.square
        many = f"{unit.many} {self.plural(adjective)}"
        return Noun(f"{unit.one} {adjective}", many, unit.gender)

    def rate(self, unit: str) -> str:
        return f"{self.per} {unit}"


def saints(titles: Mapping[str, str]) -> dict[str, str]:
    """Return entries such as `S. Marco`. Before any other name, `S.` is more often an initial."""
    return {
        f"S. {name}": f"{title} {name}".replace("' ", "'")
        for title, names in titles.items()
        for name in names.split()
    }


def compound_ordinal(number: int, names: Mapping[str, str]) -> list[str]:
    """Return the Iberian ordinals of a number's hundreds, tens and units."""
    parts = number // 100 % 10 * 100, number // 10 % 10 * 10, number % 10
    return [names[str(part)] for part in parts if part]
