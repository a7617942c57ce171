"""Reads sums of money."""

import re
from typing import NamedTuple

from models.text.english.grammar import is_adjective, stop
from models.text.english.measures import PER, per
from models.text.english.number_words import DECIMAL, START, cardinal, quantity
from models.text.rules import Match, Rules, any_of, table, word_before

RULES = Rules("[0-9]")


class _Currency(NamedTuple):
    one: str
    many: str
    cent: str = ""
    cents: str = ""


def _dollars(country: str = "") -> _Currency:
    return _Currency(f"{country}dollar", f"{country}dollars", "cent", "cents")


_CURRENCIES = {
    sign: currency
    for signs, currency in {
        "$": _dollars(),
        "US$ USD": _dollars("US "),
        "A$ AU$ AUD": _dollars("Australian "),
        "C$ CA$ CAD": _dollars("Canadian "),
        "NZ$ NZD": _dollars("New Zealand "),
        "HK$ HKD": _dollars("Hong Kong "),
        "S$ SGD": _dollars("Singapore "),
        "£ GBP": _Currency("pound", "pounds", "penny", "pence"),
        "€ EUR": _Currency("euro", "euros", "cent", "cents"),
        "₹ INR Rs Rs.": _Currency("rupee", "rupees", "paisa", "paise"),
        "R$ BRL": _Currency("real", "reais", "centavo", "centavos"),
        "₽ RUB": _Currency("rouble", "roubles", "kopeck", "kopecks"),
        "CHF": _Currency("Swiss franc", "Swiss francs", "centime", "centimes"),
        "¥ JPY": _Currency("yen", "yen"),
        "CNY RMB": _Currency("yuan", "yuan"),
        "₩ KRW": _Currency("won", "won"),
        "₱ MXN": _Currency("peso", "pesos"),
        "₪": _Currency("shekel", "shekels"),
        "₺": _Currency("lira", "lira"),
        "₴": _Currency("hryvnia", "hryvnias"),
        "₦": _Currency("naira", "naira"),
        "₿ BTC": _Currency("bitcoin", "bitcoin"),
        "¢": _Currency("cent", "cents"),
    }.items()
    for sign in signs.split()
}
_SCALES = table("k thousand, m million, mn million, mm million, b billion, bn billion, t trillion")
_SCALES |= {"tn": "trillion"}
_SIGN = any_of(list(_CURRENCIES))
_SCALE = rf"(?ai:[ -]?(?:thousand|[mb]illion|trillion|lakh|crore)| ?{any_of(_SCALES)})\b"
_SUM = rf"(?P<sum>{DECIMAL})(?P<scale>{_SCALE})?"
_UP_TO = rf"(?: ?[-–] ?(?P=sign)?(?P<last>{DECIMAL})(?P<last_scale>{_SCALE})?(?![0-9%]))?"
_SHILLINGS, _PENCE = r"(?P<s>[0-9]{1,2})s\b\.?", r"(?P<d>[0-9]{1,2})d\b\.?"


@RULES.add(
    rf"£ ?(?P<l>{DECIMAL}),? {_SHILLINGS}(?:,? {_PENCE})?",
    rf"{START}(?P<l>[1-9][0-9,]{{1,12}})l\.(?:,? {_SHILLINGS}(?:,? {_PENCE})?)?",
    rf"{START}{_SHILLINGS},? {_PENCE}",
    rf"{START}(?<!in )(?<!took )(?<!after )(?<!the )(?P<s>1?[0-9])s\.",
    rf"{START}(?P<d>[14-9]|1[01])d\.",
)
def _before_decimal_coins(match: Match) -> str | None:
    coins = {"l": ("pound", "pounds"), "s": ("shilling", "shillings"), "d": ("penny", "pence")}
    *first, last = [
        f"{quantity(count)} {coins[coin][count != '1']}"
        for coin, count in match.groupdict().items()
        if count
    ]
    return (f"{' '.join(first)} and {last}" if first else last) + stop(match)


@RULES.add(
    rf"(?<![A-Za-z])(?P<sign>{_SIGN}) ?(?P<minus>-)?{_SUM}{_UP_TO}"
    rf"(?:[ -](?:dollars?|pounds|euros|USD)\b)?{PER}",
    rf"{START}{_SUM} ?(?P<sign>{_SIGN})(?! ?[0-9]|\w){PER}",
)
def _sum(match: Match) -> str:
    parts = match.groupdict()
    currency, is_singular = _CURRENCIES[match["sign"]], is_adjective(match)
    first = _amount(match["sum"], match["scale"], currency, is_singular)
    if last := parts.get("last"):
        is_shared = parts["last_scale"] or match[0].count(match["sign"]) == 1
        if is_shared and ("." not in match["sum"] or parts["last_scale"]):
            first = f"{quantity(match['sum'])} {_scale(match['scale'])}".strip()
        link = "and" if word_before(match).lower() == "between" else "to"
        first += f" {link} {_amount(last, parts['last_scale'], currency, is_singular)}"
    return "minus " * bool(parts.get("minus")) + first + per(match)


@RULES.add(rf"{START}([0-9]{{1,2}})p\b(?!\.m)")
def _pence(match: Match) -> str:
    return f"{cardinal(match[1])} {'penny' if match[1] == '1' else 'pence'}"


def _scale(written: str | None) -> str:
    word = (written or "").strip(" -").lower()
    return _SCALES.get(word, word)


def _amount(number: str, scale: str | None, currency: _Currency, is_singular: bool) -> str:
    unit = currency.one if is_singular else currency.many
    if scale:
        return f"{quantity(number)} {_scale(scale)} {unit}"
    whole, _, decimals = number.partition(".")
    decimals = decimals.rstrip("0")
    if decimals and (len(decimals) > 2 or not currency.cent):
        return f"{quantity(number)} {unit}"
    main = f"{cardinal(whole or 0)} {currency.one if whole == '1' else unit}"
    if not decimals:
        return main
    cents = int(decimals.ljust(2, "0"))
    small = f"{cardinal(cents)} {currency.cent if cents == 1 or is_singular else currency.cents}"
    return f"{main} and {small}" if re.search("[1-9]", whole) else small
