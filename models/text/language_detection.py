"""Tells when a text is plainly in another language than the expected one.

It counts the commonest words of each language, which takes no model and next to no time.
"""

import re

from models.text.english.dictionary import is_word
from models.text.languages import family, foreign_scripts

LEAST_TELLING_WORDS = 3
MAJORITY = 4  # The other language must have this many times the evidence of the expected one.
LEAST_UNLISTED_WORDS = 8
SAMPLE_CHARACTERS = 4000
UNKNOWN = "und"

_COMMON = {
    "en": "the and of to a in is it that was he she i you his her with for as had not be at on but "
    "they this have from by we my me so no an do are were which would there their what said been "
    "when will all one if or him them who into could your our then out up how here man",
    "fr": "le la les un une des du de et est en il elle ils je tu nous vous on ne pas que qui dans "
    "pour sur avec au aux ce cette se son sa ses mais ou où était avait sont plus puis par lui à a "
    "y me te ma mon mes si tout bien très comme suis été leur ça qu l d j n s c non nos entre",
    "de": "der die das den dem des ein eine einen einem einer und ist war nicht ich du er sie es "
    "wir ihr zu mit von auf für im in an am aus bei nach sich auch als aber wie noch nur hat "
    "hatte sind wird wurde dass daß was so um man da dann sein seine über wenn schon mir will",
    "es": "el la los las un una unos y e o es en de del que por con para no se su sus al a lo le "
    "les me mi te tu yo él ella pero como más muy era fue había está son este esta cuando sin "
    "sobre ya qué si todo hay entre ha nos porque desde donde dos",
    "it": "il lo la i gli le un una uno e è di del della dei delle che non per con in a al alla da "
    "dal si mi ti ci ma come più era sono ha ho questo questa suo sua nel nella anche io lui lei "
    "se o poi quando aveva sul sulla molto tutto perché l d c ne me",
    "pt": "o a os as um uma e é de do da dos das que não em no na nos nas por para com se seu sua "
    "ao à mas como mais muito era foi tinha está são este esta quando sem sobre já eu ele ela "
    "você me te lhe ou pelo pela isso depois entre porque desde",
    "nl": "de het een en van ik je hij zij ze wij we niet is was dat die in op te met voor aan er "
    "maar ook als zijn haar had heeft naar om bij uit nog wat dan toen werd door over me of",
    "sv": "och att det som en ett på är av för med till den har de inte om han hon jag var men "
    "sig från vi så kan man när hade i du",
    "pl": "i w nie się na z do to że jest o jak ale po co tak za od był była jego jej przez tylko "
    "już czy dla a mnie",
}
_WORDS = {language: frozenset(words.split()) for language, words in _COMMON.items()}
# These share so many words with a listed language that they would be taken for it.
_RELATIVES = {
    "ca": "es fr it pt", "gl": "es pt", "ro": "es fr it pt", "la": "es fr it pt", "af": "nl de en",
    "lb": "de nl fr", "da": "sv nl de", "no": "sv nl de", "nb": "sv nl de", "cs": "pl", "sk": "pl",
}  # fmt: skip
_WORD = re.compile(r"[^\W\d_]+")


def is_common_word(word: str, language: str) -> bool:
    return word.lower() in _WORDS.get(family(language), ())


def other_language(text: str, expected: str) -> str | None:
    """Return the language that a text is plainly in, or None if it may be the expected one.

    `UNKNOWN` stands for a language that is not listed here.
    """
    expected, text = family(expected), text[:SAMPLE_CHARACTERS]
    listed = _WORD.findall(text.lower())
    words, own = set(listed), _WORDS.get(expected, frozenset())
    if 4 * len(words & own) > len(words) and expected == "en":
        return None  # This spares most paragraphs of an English book the rest.
    # With no list of its own words, nothing can speak for the expected language.
    least = LEAST_TELLING_WORDS if own else max(2 * LEAST_TELLING_WORDS, len(words) // 4)
    best = max(_WORDS, key=lambda language: len(words & _WORDS[language]))
    if best != expected and best not in _RELATIVES.get(expected, "").split():
        against, in_favour = words & _WORDS[best] - own, words & own - _WORDS[best]
        if len(against) >= max(least, MAJORITY * len(in_favour)):
            return best
    if foreign_scripts(text, expected):
        foreign = sum(len(word) for word in listed if foreign_scripts(word, expected))
        return UNKNOWN if foreign >= max(LEAST_UNLISTED_WORDS, sum(map(len, listed)) / 2) else None
    if expected == "en" and len(words) >= LEAST_UNLISTED_WORDS and len(words & own) < 2:
        lower = [word for word in _WORD.findall(text) if word.islower() and len(word) > 2]
        if sum(not is_word(word) for word in lower) >= max(5, 0.6 * len(lower)):
            return UNKNOWN
    return None
