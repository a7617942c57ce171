import pytest

from models.text.language_detection import UNKNOWN, other_language

SENTENCES = {
    "en": "She said that the key was in a box, and he went to look for it.",
    "fr": "Elle dit que la clé était dans une boîte, et il alla la chercher.",
    "de": "Sie sagte, dass der Schlüssel in einer Kiste war, und er ging ihn suchen.",
    "es": "Ella dijo que la llave estaba en una caja, y él fue a buscarla con los niños.",
    "it": "Lei disse che la chiave era in una scatola, e lui andò a cercarla con il cane.",
    "pt": "Ela disse que a chave estava em uma caixa, e ele foi com os filhos ao jardim.",
}


@pytest.mark.parametrize("expected", SENTENCES)
def test_each_language_is_told_from_the_others(expected):
    found = {code: other_language(text, expected) for code, text in SENTENCES.items()}
    assert found == {code: None if code == expected else code for code in SENTENCES}


@pytest.mark.parametrize(
    "text",
    [
        "Она сказала, что ключ лежит в коробке.",
        "Hän sanoi, että avain oli laatikossa, mutta kukaan ei löytänyt sitä.",
    ],
)
def test_a_language_that_is_not_listed_is_noticed(text):
    assert other_language(text, "en-US") == UNKNOWN


@pytest.mark.parametrize(
    "text",
    [
        "Bonjour, monsieur!",
        "He had a certain je ne sais quoi, and she knew it.",
        "Lady Catherine de Bourgh, Jean de la Fontaine",
        "Apples, pears, plums, cherries, walnuts, medlars, quinces, damsons, figs.",
    ],
)
def test_names_and_borrowed_phrases_are_not_another_language(text):
    assert other_language(text, "en") is None
