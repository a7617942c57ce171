"""Rewrites numbers and abbreviations in French, German, Spanish, Italian and Portuguese.

`rules.py` has the one set of rules, and each language's module has its tables and its grammar.
"""

from functools import cache

from models.text.languages import family
from models.text.multilingual.french import French
from models.text.multilingual.german import German
from models.text.multilingual.italian import Italian
from models.text.multilingual.language import Language
from models.text.multilingual.portuguese import EuropeanPortuguese, Portuguese
from models.text.multilingual.rules import Normaliser
from models.text.multilingual.spanish import MexicanSpanish, Spanish

_LANGUAGES: dict[str, type[Language]] = {
    "fr": French,
    "de": German,
    "es": Spanish,
    "es-mx": MexicanSpanish,
    "it": Italian,
    "pt": Portuguese,
    "pt-pt": EuropeanPortuguese,
}


def normaliser_for(code: str) -> Normaliser | None:
    """Return the rules for a language's code, or None if it has none."""
    language = _LANGUAGES.get(code.lower().replace("_", "-")) or _LANGUAGES.get(family(code))
    return _normaliser(language) if language else None


@cache
def _normaliser(language: type[Language]) -> Normaliser:
    return Normaliser(language())
