"""Reads quantities with their units."""

import re

from models.text.english.grammar import is_adjective, stop
from models.text.english.number_words import DECIMAL, QUANTITY, START, cardinal, quantity
from models.text.rules import Match, Rules, after, any_of, before, table

RULES = Rules("[0-9]")

_PREFIXES = table(
    "n nano, µ micro, μ micro, m milli, c centi, d deci, h hecto, k kilo, M mega, G giga, T tera, "
    "P peta, Ki kibi, Mi mebi, Gi gibi"
)
# Each unit's symbol and name, and the prefixes that it is seen with.
_METRIC = (
    ("m", "meter", "n µ μ m c k"),
    ("g", "gram", "n µ μ m k"),
    ("l", "liter", "µ μ m c d"),
    ("L", "liter", "µ μ m c d"),
    ("s", "second", "n µ μ m"),
    ("Hz", "hertz", "k M G T"),
    ("W", "watt", "m k M G T"),
    ("Wh", "watt hour", "k M G T"),
    ("V", "volt", "m k"),
    ("A", "amp", "µ μ m"),
    ("Ah", "amp hour", "m"),
    ("J", "joule", "k M"),
    ("N", "newton", "k"),
    ("Pa", "pascal", "h k M G"),
    ("Ω", "ohm", "k M"),
    ("B", "byte", "k M G T P Ki Mi Gi"),
    ("b", "bit", "k M G"),
    ("bps", "bit per second", "k M G"),
    ("cal", "calorie", "k"),
    ("mol", "mole", "m"),
    ("eV", "electron volt", "k M G"),
    ("bar", "bar", "m"),
)
_UNITS = {
    prefix + symbol: _PREFIXES.get(prefix, "") + name
    for symbol, name, prefixes in _METRIC
    for prefix in ["", *prefixes.split()]
} | table(
    "KB kilobyte, mcg microgram, in inch, ft foot, yd yard, yds yard, mi mile, oz ounce, lb pound, "
    "lbs pound, kgs kilogram, kms kilometer, gal gallon, qt quart, pt point, tsp teaspoon, "
    "tbsp tablespoon, cwt hundredweight, ha hectare, cc cubic centimeter, h hour, hr hour, "
    "hrs hour, min minute, mins minute, sec second, secs second, yr year, yrs year, wk week, "
    "wks week, mo month, mph mile per hour, kph kilometer per hour, kmh kilometer per hour, "
    "mpg mile per gallon, kn knot, kt knot, rpm revolution per minute, bpm beat per minute, "
    "fps frame per second, psi pound per square inch, ppm part per million, dpi dot per inch, "
    "gm gram, ltr liter, ℔ pound, ℔s pound, ℥ ounce, "
    "hp horsepower, dB decibel, atm atmosphere, px pixel, Nm newton meter, "
    "mmHg millimeter of mercury, % percent, ‰ per mille, ° degree, °C degree Celsius, "
    "°F degree Fahrenheit, °K degree Kelvin, °N degree north, °S degree south, °E degree east, "
    "°W degree west"
)
_UNITS |= {"fl oz": "fluid ounce", "fl. oz": "fluid ounce"}
for _word in ("A", "B", "b", "N", "J", "Ah", "bar"):  # After a number, these are seldom units.
    del _UNITS[_word]
_IN_ANY_CASE = {
    symbol.lower(): _UNITS[symbol]
    for symbol in (
        *(
            "kg",
            "km",
            "cm",
            "ml",
            "mg",
            "lb",
            "lbs",
            "oz",
            "ft",
            "mph",
            "rpm",
            "psi",
            "tsp",
            "tbsp",
        ),
        *("kW", "kWh", "mAh", "Hz", "kHz", "MHz", "GHz", "KB", "MB", "GB", "TB", "kbps", "Mbps"),
        "Gbps",
    )
}
_PERIODS = table(
    "d day, day day, week week, month month, mth month, year year, hour hour, night night, "
    "minute minute, second second, person person, head head"
)
_PLURALS = table("foot feet, inch inches, percent percent, per per, horsepower horsepower")
_SYMBOL = rf"(?:{any_of(_UNITS)}|(?ai:{any_of(_IN_ANY_CASE)}))"
_POWERS = {"2": "square ", "²": "square ", "sq": "square ", "3": "cubic ", "³": "cubic "}
_POWERS |= {"cu": "cubic "}
_ENDS_WORD = r"(?:(?<=[%‰°℔℥])|(?![^\W²³]|['’&]\w))"
UNIT_FOLLOWS = re.compile(rf" ?(?!in\b|s\b){_SYMBOL}{_ENDS_WORD}")
PER = (
    rf"(?:(?: ?/ ?| per )(?P<per>{any_of(_PERIODS)}|{_SYMBOL}|sq\.? ?(?:ft|mi|km|m))"
    r"(?P<per_power>[23²³])?(?!\w))?"
)


def per(match: Match) -> str:
    """Return the words for what `PER` matched."""
    if not (symbol := match["per"]):
        return ""
    if symbol.startswith("sq"):
        return f" per square {_name(symbol[2:].strip('. '))}"
    name, power = _PERIODS.get(symbol) or _name(symbol), _POWERS.get(match["per_power"], "")
    return " per second squared" if power and name == "second" else f" per {power}{name}"


@RULES.add(rf"{START}([12])([0-9]{{3}})(?= (?:to|and|or) [0-9,]{{3,9}}{UNIT_FOLLOWS.pattern})")
def _start_of_range(match: Match) -> str:
    """The comma keeps it from being taken for a year."""
    return f"{match[1]},{match[2]}"


@RULES.add(rf"{START}({DECIMAL})(?=/){PER}")
def _rate(match: Match) -> str | None:
    return quantity(match[1]) + per(match) if match["per"] else None


@RULES.add(r"(?<=[0-9]) ?(?:[°º˚] ?([CF])\b|[º˚]|(℃)|(℉))")
def _degree_sign(match: Match) -> str:
    return "°" + (match[1] or "C" * bool(match[2]) + "F" * bool(match[3]))


@RULES.add(rf"{START}([0-9]{{1,3}})° ?([0-9]{{1,2}})['’′](?: ?({DECIMAL})[\"”″])?(?: ?([NSEW])\b)?")
def _bearing(match: Match) -> str:
    parts = zip(match.group(1, 2, 3), ("degree", "minute", "second"), strict=True)
    side = {"N": " north", "S": " south", "E": " east", "W": " west"}.get(match[4], "")
    return " ".join(_counted(number, unit) for number, unit in parts if number) + side


@RULES.add(rf"{START}([0-9]{{1,2}})['’′] ?-?({QUANTITY})(?:[\"”″]|''|(?<=['’′][0-9])(?!\w))")
def _feet_and_inches(match: Match) -> str:
    return f"{_counted(match[1], 'foot')} {_counted(match[2], 'inch')}"


@RULES.add(rf"{START}({QUANTITY})([′″\"])")
def _feet_or_inches(match: Match) -> str | None:
    if match[2] == '"' and re.search('["“]', before(match, 2000)):
        return None
    return _counted(match[1], "foot" if match[2] == "′" else "inch", is_adjective(match))


@RULES.add(
    rf"{START}(?P<number>{QUANTITY})(?P<scale> (?:thousand|[mb]illion))?(?P<gap>[ -]?)"
    rf"(?:(?P<area>sq|cu)\.? ?)?(?P<unit>{_SYMBOL})(?:\^?(?P<power>[²³]|(?<=[mtn^])[23]))?"
    rf"{_ENDS_WORD}{PER}(?P<stop>(?<=[a-z])\.(?![\w.]))?"
)
def _measure(match: Match) -> str | None:
    if _is_no_unit(match):
        return None
    unit = _POWERS.get(match["area"] or match["power"], "") + _name(match["unit"])
    is_singular = match["gap"] == "-" or is_adjective(match)
    if match["scale"]:
        words = f"{quantity(match['number'])}{match['scale']} {_plural(unit)}"
    else:
        words = _counted(match["number"], unit, is_singular)
    # As in "5 ft. 10 in."
    goes_on = re.fullmatch("ft|lbs?|hrs?|mins?", match["unit"]) and re.match(" [0-9]", after(match))
    return words + per(match) + ("" if goes_on else stop(match))


def _is_no_unit(match: Match) -> bool:
    unit, number, following = match["unit"], match["number"], after(match)
    if match["area"] or match["power"] or match["per"]:
        return False
    if unit == "in" and match["gap"]:
        is_cut_short = match["stop"] and re.match(r" [a-z(]|,", following)
        is_size = re.match(r" (?:long|wide|tall|thick|high|deep)\b", following) or (
            not number.isdecimal() and not re.match(r" \w", following)
        )
        return not (is_cut_short or is_size or re.search(r"(?:ft\.?|feet|by) $", before(match)))
    if unit == "s":  # Decades, and the plurals of numbers.
        is_decade = re.fullmatch("[1-9]0|[12][0-9]{2}0", number)
        return bool(is_decade and (len(number) == 4 or not match["gap"])) or len(match[0]) == 2
    if unit == "m" and not match["gap"]:
        return bool(re.match(r" (?:people|users|viewers|copies|years|dollars|pounds)", following))
    return len(unit) == 1 and unit.isalpha() and bool(re.match(r"-\w", following))


def _name(symbol: str) -> str:
    return _UNITS.get(symbol) or _IN_ANY_CASE[symbol.lower()]


def _plural(unit: str) -> str:
    words = unit.split()
    head = 0 if words[0] == "degree" or {"per", "of"} & set(words) else -1
    word = words[head]
    words[head] = _PLURALS.get(word, word if word.endswith("hertz") else f"{word}s")
    return " ".join(words)


def _counted(number: str, unit: str, is_singular: bool = False) -> str:
    part = re.fullmatch("([0-9]+)/([0-9]+)", number)
    if part and int(part[1]) < int(part[2]) and not is_singular:
        article = "an" if re.match("[aeiou]|hour", unit) else "a"
        share = "half" if number == "1/2" else f"{quantity(number)} of"
        return f"{share} {article} {unit}"
    if number == "1":
        return f"{cardinal(1)} {unit}"
    return f"{quantity(number)} {unit if is_singular else _plural(unit)}"
