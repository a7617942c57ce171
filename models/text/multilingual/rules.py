"""Rewrites abbreviations, dates, times, money, units and numbers, by a language's tables."""

import re
import unicodedata
from collections.abc import Mapping

from models.text.multilingual.language import Around, Language, Noun
from models.text.multilingual.numerals import Numerals
from models.text.multilingual.quantities import START, Quantities, around, closing_stop
from models.text.roman import value_of
from models.text.rules import (
    CAPITAL,
    Match,
    Rules,
    after,
    any_of,
    before,
    starts_sentence,
    table,
    word_set,
)
from models.text.tracked_text import TrackedText

_SIGNS = table("€ EUR, $ USD, US$ USD, £ GBP, ¥ JPY, ₽ RUB, ₹ INR, ₩ KRW, R$ BRL, Mex$ MXN, Rs INR")
_END = r"(?![\w%]|[.,:/][0-9])"
_DAY, _MONTH = "(?:3[01]|[12][0-9]|0?[1-9])", "(?:1[0-2]|0?[1-9])"
_ROMAN_MONTH = "(?:I[VX]|VI{0,3}|XI{0,2}|I{1,3})"
_HOUR, _SIXTY = "(?P<hour>2[0-4]|[01]?[0-9])", "[0-5][0-9]"
_HALF_OF_DAY = r"(?P<half>[apAP])\.? ?[mM]\b(?:\.(?= [a-zà-ÿ]|[,;]))?"
_ZONE = r"(?: (?P<zone>(?i:[ecmp][sd]t|gmt|utc|cet|mez|mesz))\b)?"
_TYPOGRAPHY = Rules(r"[^\x00-\x7f]")
# These are titles only before a name. Elsewhere they are initials, words or units.
_ALSO_WORDS = word_set(
    "M. MM. D. Me Fr. St Ste Pr On. Gen. Sen. Pe. Lt Ms. Hl. Melle Col. Rev. Card. Comm. Magg. Ten."
)
_BEFORE_NAME = re.compile(rf"[ -](?:(?:de |du |d['’])?{CAPITAL}|l[ea]s? |l['’]|et M)")
_AFTER_NAME = re.compile(rf"(?:[a-zà-ÿ,] {CAPITAL}\w+|\b[A-Z]\.|[0-9]) $")
_INITIALS = re.compile(r"(?:[A-Z]\.[ -]?)+")
_UNITS_OR_WORDS = word_set("A V W L ha")
_ENDS_CLAUSE = re.compile(r"$|[,;)]| [0-9A-Z]| [aà]s? ")
_POWERS = {"2": False, "²": False, "3": True, "³": True}  # Whether it is cubic.


class Normaliser:
    """Applies its rules from the most specific to the most general: a date before its numbers."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._quantities = Quantities(language)
        numerals = Numerals(language, self._quantities)
        self._signs = _any_case({code: code for code in language.currencies if code.isupper()})
        self._signs |= _any_case(_SIGNS) | dict(language.signs)
        self._units = {k.lower(): v for k, v in language.units.items() if len(k) > 1}
        self._units |= _any_case({k: language.units[k] for k in ("km", "kg")})
        self._units |= language.units
        self._rules = (
            _TYPOGRAPHY,
            self._abbreviations(),
            self._telephone_numbers(),
            self._ranges(),
            self._dates_and_times(),
            numerals.ordinals,
            self._amounts(),
            numerals.roman,
            self._numbers(),
            self._symbols(),
        )

    def normalise(self, tracked: TrackedText) -> None:
        for rules in self._rules:
            rules.apply(tracked)

    def _abbreviations(self) -> Rules:
        language, rules = self._language, Rules()

        def add(entries: Mapping[str, str], follows: str, *, may_end: bool = False) -> None:
            words = {_squeezed(short): long for short, long in entries.items()}
            forms = {form for short in entries for form in (short, short[0].upper() + short[1:])}
            listed = {form for short in entries for form in (short, short.replace(" ", ""))}
            pattern = any_of(forms).replace(r"\.\ ", r"\. ?")

            @rules.add(rf"(?<![\w.-])({pattern})(?:(?<!\w)|(?![\w'’])\.?){follows}")
            def expand(match: Match) -> str | None:
                opens_sentence = not may_end and len(match[1]) > 2 and starts_sentence(match)
                if not opens_sentence and self._are_initials(match, is_listed=match[1] in listed):
                    return None
                one, _, many = words[_squeezed(match[1])].partition("/")
                long = many if many and not re.search(r"(?<![0-9.,])1 $", before(match)) else one
                if match[0][0].isupper() and match[1] not in entries:
                    long = long[0].upper() + long[1:]
                return long + (closing_stop(match, language) if may_end else "")

        if language.has_dotted_ordinals:  # German joins a street to its name.
            rules.add(r"\b([A-ZÄÖÜ][\w-]{2,30})str\.")(
                lambda match: f"{match[1]}straße{closing_stop(match, language)}"
            )
        add(language.anywhere, "", may_end=True)
        add(language.mid_sentence, "")
        add(language.before_numbers, r"(?= ?(?:[0-9]|[IVXL]+\b(?!['’])))")
        titles = {
            form: long
            for short, long in language.titles.items()
            for form in (
                (short,) if short in _ALSO_WORDS else (short, short.lower(), short.upper())
            )
        }

        @rules.add(rf"(?<![\w.])({any_of(titles)})(?:(?<!\w)|(?![\w'’])\.?)")
        def title(match: Match) -> str | None:
            if match[1] in _ALSO_WORDS:
                nearby = around(match)
                is_after_name = len(match[1]) == 2 and _AFTER_NAME.search(nearby.before)
                is_initial = is_after_name and nearby.previous not in language.small_words
                if is_initial or self._is_no_name(nearby.following):
                    return None
                if not _BEFORE_NAME.match(nearby.after):
                    return None
            long = titles[match[1]]
            if match[1] == "D." and re.match(r" \w+a\b", after(match)):
                long = titles.get("Dª", long)
            return long + "." * (match[0].endswith(".") and not after(match))

        return rules

    def _are_initials(self, match: Match, *, is_listed: bool) -> bool:
        """Tell "A. C. Doyle" from "300 A. C.", and "P. L. Travers" from "P. IV"."""
        if not _INITIALS.fullmatch(match[1]):
            return False
        nearby = around(match)
        if len(match[1]) == 2:
            return bool(_INITIALS.match(nearby.after.lstrip()))
        if re.search(r"(?:[0-9]|\b[IVX]+) $", nearby.before):
            return False
        is_name = re.match(f" {CAPITAL}", nearby.after) and not self._is_no_name(nearby.following)
        return not is_listed or bool(is_name and nearby.previous not in self._language.articles)

    def _is_no_name(self, word: str) -> bool:
        """Tell whether a word has its capital only because it opens a sentence."""
        language = self._language
        in_names = language.articles | {language.of}
        return len(word) > 1 and word.istitle() and word.lower() in language.small_words - in_names

    def _telephone_numbers(self) -> Rules:
        """Part their groups, which would otherwise be read as one large number."""
        rules = Rules("[0-9]")

        @rules.add(
            rf"(\b(?i:{self._language.telephone}):? )([0-9](?:[ ./-]?[0-9]){{5,14}}){_END}",
            rf"(?<![\w+])(\+)([0-9]{{2}} [0-9](?:[ ./-]?[0-9]){{7,12}}){_END}",
        )
        def in_groups(match: Match) -> str:
            groups = re.findall("[0-9]+", match[2])
            return match[1] + ", ".join(self._quantities.digits(each, 2) for each in groups)

        return rules

    def _dates_and_times(self) -> Rules:
        language, rules = self._language, Rules("[0-9]")
        year = "(?P<year>[12][0-9]{3}|[0-9]{2})"
        rules.add(
            rf"{START}(?P<year>[12][0-9]{{3}})([-/.])(?P<month>{_MONTH})\2(?P<day>{_DAY}){_END}",
            rf"{START}(?P<day>{_DAY})([-/.]) ?(?P<month>{_MONTH})\2 ?{year}{_END}",
            rf"{START}(?P<day>{_DAY})([-/.]) ?(?P<month>{_ROMAN_MONTH})\2 ?{year}{_END}",
            rf"{START}(?P<month>{_MONTH})([-/.])(?P<day>{_DAY})\2(?P<year>[12][0-9]{{3}}){_END}",
        )(self._date)
        rules.add(rf"{START}(?P<day>{_DAY})[./](?P<month>{_MONTH}){_END}\.?")(self._short_date)
        short = any_of(language.short_months)
        rules.add(rf"(?:(?<=[0-9] )|(?<=[0-9]\. )|(?<=[0-9] de ))((?i:{short}))\b\.?")(self._month)
        month = rf"(?P<month>(?i:{any_of(language.months)}))\b"
        rules.add(rf"(?<=[0-9])/(?={_DAY} (?:de )?{month})")(lambda _match: ", ")
        rules.add(rf"{START}(?P<day>{_DAY})(?= (?:de )?{month})")(self._day)
        rules.add(
            rf"\b{month} (?P<day>{_DAY})(?:,? (?P<year>[12][0-9]{{3}}))?(?![0-9h:]|[.,][0-9]| \w)"
        )(self._date)
        clock = rf"(?P<word> ?(?:{language.clock_word})\b)?(?: ?{_HALF_OF_DAY})?{_ZONE}"
        rules.add(
            rf"{START}(?<!:){_HOUR}(?P<mark>[{language.time_marks}])(?P<minutes>{_SIXTY})"
            rf"(?::(?P<seconds>{_SIXTY}))?(?![0-9]|[.,:][0-9]){clock}",
            rf"{START}{_HOUR}(?P<mark> ?[hH] ?)(?P<minutes>{_SIXTY})(?![0-9]|[.,][0-9])"
            rf"(?: ?m(?:in|n)?(?![^\W\d]))?(?: ?(?P<seconds>{_SIXTY}) ?s(?:e[cg])?\b)?{clock}",
            rf"{START}{_HOUR} ?{_HALF_OF_DAY}(?<![0-9] am){_ZONE}",
        )(self._time)
        return rules

    def _date(self, match: Match) -> str:
        language, nearby = self._language, around(match)
        day = language.day(int(match["day"]), nearby)
        month = match["month"]
        if number := int(month) if month.isdecimal() else value_of(month):
            month = language.months[number - 1]
        if not (digits := match.groupdict().get("year")):
            return language.date_format.partition("{month}")[0].format(day=day) + month
        year = language.year(int(digits), Around()) or self._quantities.say(digits, Around())
        return language.date_format.format(day=day, month=month, year=year)

    def _short_date(self, match: Match) -> str | None:
        """A day and a month look like a decimal or a fraction, so they need an article."""
        language, nearby = self._language, around(match)
        is_dotted = language.has_dotted_ordinals and match[0].count(".") == 2
        has_article = nearby.previous in language.articles and len(match["month"]) == 2
        if not (is_dotted or (has_article and _ENDS_CLAUSE.match(nearby.after))):
            return None
        stop = closing_stop(match, language) if is_dotted else "." * match[0].endswith(".")
        return self._date(match) + stop

    def _month(self, match: Match) -> str | None:
        is_dated = re.match(" (?:de )?[12][0-9]{3}", after(match))
        if not (is_dated or match[0].endswith(".")):
            return None
        stop = "" if is_dated else closing_stop(match, self._language)
        return self._language.short_months[match[1].lower()] + stop

    def _day(self, match: Match) -> str:
        day, nearby = self._language.day(int(match["day"]), around(match)), around(match)
        link = self._language.date_format.split()[1]
        return day if link == "{month}" or nearby.following == link else f"{day} {link}"

    def _time(self, match: Match) -> str | None:
        language, parts, nearby = self._language, match.groupdict(""), around(match)
        is_cued = parts.get("word") or parts["half"] or nearby.previous in language.at_time
        is_first = re.match(
            rf" ?(?:[-–]|{language.to}) ?[0-9.]+ ?(?:{language.clock_word})\b", nearby.after
        )
        if parts.get("mark") == "." and not (is_cued or is_first):
            return None
        is_amount = re.match(" ?[%€]", nearby.after) or language.is_plural_noun(nearby.following)
        if parts.get("mark") == "," and (is_amount or nearby.previous not in language.at_time):
            return None
        hour, minutes = int(parts["hour"]), int(parts.get("minutes") or 0)
        if hour > 12 and (parts["half"] or re.match(language.afternoon, nearby.after)):
            hour -= 12
        if seconds := int(parts.get("seconds") or 0):
            counts = [
                self._quantities.with_unit(str(count), None, self._unit(symbol), Around())
                for count, symbol in ((minutes, "min"), (seconds, "s"))
            ]
            words = f" {language.conjunction} ".join([language.time(hour, 0, ""), *counts])
        else:
            words = language.time(hour, minutes, parts["half"].lower())
        return f"{words} {parts['zone'].upper()}".strip()

    def _amounts(self) -> Rules:
        quantities, rules = self._quantities, Rules("[0-9]")
        sign, unit = f"(?P<sign>{any_of(self._signs)})", any_of(self._units)
        scale = rf"(?: (?P<scale>(?i:{any_of(self._language.scales)}))\b)?"
        amount = rf"(?P<number>{quantities.decimal})(?:[,.][-–—]{{1,2}})?{scale}"
        rules.add(r"(?<![^\s(\[=“«\"])(?<![0-9] )[-−–](?=[$£€]?[0-9])")(self._minus)
        rules.add(
            rf"{START}{amount} ?{sign}(?![\w$'’]| ?[0-9])",
            rf"(?<![\w$]){sign} ?{amount}(?![0-9])",
        )(self._money)
        rules.add(r"(?<=[0-9]) ?(?:[°º˚] ?([CFKcfk])\b|(℃))")(_degrees)
        rules.add(
            rf"{START}(?P<number>{quantities.any}){scale} ?"
            rf"(?:(?P<unit>{unit})(?P<power>[²³]|(?<=m)[23])?)?"
            rf"(?:(?: ?/ ?)(?P<per>{unit})(?P<per_power>[²³]|(?<=m)[23])?)?"
            r"(?:(?<=[%‰°.])|(?![\w'’]|-\w))"
        )(self._measure)
        return rules

    def _minus(self, match: Match) -> str | None:
        opens_dialogue = match[0] == "–" and not match.start()
        return None if opens_dialogue else f"{self._language.minus} "

    def _money(self, match: Match) -> str:
        language, nearby, code = self._language, around(match), self._signs[match["sign"]]
        currency, with_unit = language.noun(language.currencies[code]), self._quantities.with_unit
        whole, _, decimals = self._quantities.split(match["number"])
        decimals, stop = decimals.rstrip("0"), closing_stop(match, language)
        if match["scale"] or len(decimals) > 2:
            return with_unit(match["number"], match["scale"], currency, nearby) + stop
        words = (
            [with_unit(whole, None, currency, nearby)] if whole.strip("0") or not decimals else []
        )
        if decimals:
            cent = language.noun(language.cents.get(code, language.cents["other"]))
            words += [language.before_cents] * bool(words and language.before_cents)
            words.append(with_unit(decimals.ljust(2, "0"), None, cent, Around()))
        return " ".join(words) + stop

    def _measure(self, match: Match) -> str | None:
        language, nearby, symbol = self._language, around(match), match["unit"]
        is_word = symbol in _UNITS_OR_WORDS and nearby.following not in ("", language.of)
        if nearby.previous in language.before_years and re.fullmatch("[0-9]+0s", match[0]):
            return match["number"]  # It is a decade, as in "los años 80s".
        if is_word and not match["per"]:
            return None
        if symbol:
            unit = self._unit(symbol, match["power"])
            words = self._quantities.with_unit(match["number"], match["scale"], unit, nearby)
        elif match["per"] and not match["scale"]:
            words = self._quantities.say(match["number"], Around())
        else:
            return None
        if match["per"]:
            words += f" {language.rate(self._unit(match['per'], match['per_power']).one)}"
        return words + closing_stop(match, language)

    def _unit(self, symbol: str, power: str | None = None) -> Noun:
        unit = self._language.noun(self._units[symbol])
        return self._language.powered(unit, _POWERS[power]) if power else unit

    def _ranges(self) -> Rules:
        language, rules = self._language, Rules("[0-9]")
        number = rf"(?>{self._quantities.decimal})(?:[:h]{_SIXTY}|\.(?![0-9]))?"

        @rules.add(
            rf"{START}(?<![-–/])({number})(?:-| ?– ?)"
            rf"(?!0[0-9]\b(?![:h]))(?=(?>{number})(?![-–/][0-9]))"
        )
        def span(match: Match) -> str:
            is_between = around(match).previous in language.between
            return f"{match[1]} {language.conjunction if is_between else language.to} "

        return rules

    def _numbers(self) -> Rules:
        language, quantities, rules = self._language, self._quantities, Rules("[0-9]")
        # Two years, as in 1914/15, are no fraction.
        rules.add(r"(?<=\b[12][0-9]{3})/(?=[0-9])")(lambda _match: ", ")
        rules.add(r"(?<=[^\W\d] )1/2(?![0-9/]| ?\w)")(self._and_a_half)
        rules.add(rf"{START}{quantities.fraction}")(self._number)
        rules.add("(?<=[0-9]):(?=[0-9])")(lambda _match: f" {language.ratio or language.to} ")
        rules.add("(?<=[0-9])[-–/](?=[0-9])")(lambda _match: ", ")
        if language.has_dotted_ordinals:  # German joins a number to its suffix: "die 1980er".
            rules.add(rf"{START}([0-9]{{1,4}})((?:er|mal|fach|[a-zäöü]+ig)[a-z]*)")(
                lambda match: self._say(match[1], Around()).replace("eins", "ein") + match[2]
            )
        rules.add(rf"{START}({quantities.whole})(?<=000) ([^\W\d_]+)")(self._millions)
        rules.add(quantities.decimal)(self._number)
        return rules

    def _and_a_half(self, match: Match) -> str | None:
        """Read the half that follows what is counted, as in "6 jours 1/2"."""
        counted = re.search(r"[0-9] ([^\W\d]{4,}) $", before(match))
        if not counted or self._language.has_dotted_ordinals:
            return None
        gender = self._language.gender_of(counted[1]) or "masculine"
        return self._language.mixed("", 1, 2, gender).strip()

    def _millions(self, match: Match) -> str | None:
        """Add the "of" that joins a round number of millions to its noun."""
        language, noun = self._language, match[2]
        is_round = self._quantities.split(match[1])[0].endswith("000000")
        is_noun = noun.islower() and language.is_plural_noun(noun)
        return f"{match[1]} {language.with_of(noun)}" if is_round and is_noun else None

    def _number(self, match: Match) -> str:
        nearby = around(match)
        is_listed = re.search("[0-9][.,]$", nearby.before)
        return " " * bool(is_listed) + self._say(match[0], nearby)

    def _say(self, number: str, nearby: Around) -> str:
        is_plain = len(number) == 4 and number.isdecimal()
        year = self._language.year(int(number), nearby) if is_plain else None
        is_label = nearby.previous in self._language.labels  # "Page 1" counts nothing.
        return year or self._quantities.say(number, Around() if is_label else nearby)

    def _symbols(self) -> Rules:
        symbols, rules = self._language.symbols, Rules()
        rules.add(any_of(symbols))(lambda match: symbols[match[0]])
        return rules


@_TYPOGRAPHY.add("[¼-¾⅐-⅞]|⁄|[0-9A-Za-z.]{0,9}[ʳˡˢⁿᵃ-ᵛ]+")
def _plain_characters(match: Match) -> str:
    """Write fractions, and the raised letters of "Mᵐᵉ" and "1ᵉʳ", in plain characters."""
    return unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")


def _degrees(match: Match) -> str:
    return f"°{(match[1] or 'C').upper()}"


def _any_case(entries: Mapping[str, str]) -> dict[str, str]:
    return {
        form: value for key, value in entries.items() for form in (key.lower(), key.title(), key)
    }


def _squeezed(abbreviation: str) -> str:
    return abbreviation.replace(" ", "").lower()
