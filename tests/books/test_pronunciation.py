import pytest

from tests.support.harness import book_of

pytestmark = pytest.mark.usefixtures("use_kokoro")


def dry_run(service, *rows, **fields):
    response = service.post_book(book_of(*rows), dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def phonemes(script):
    return [line["phonemes"] for line in script["chapters"][0]["lines"]]


def test_phonemes_are_what_the_engine_is_given(service):
    rows = "Then she read it. It cost $2.", "Ask Niamh."
    lexicon = "word,ipa\nNiamh,niːv"
    script = dry_run(service, *rows, voice="af_heart", phonemes=True, lexicon=lexicon)
    assert phonemes(script) == ["ðˈɛn ʃiː ɹˈɛd ɪt ɪt kˈɔst tˈuː dˈɑːlɚz", "ˈæsk niːv"]
    assert phonemes(dry_run(service, *rows, voice="af_heart")) == [None, None]
    assert phonemes(dry_run(service, *rows, phonemes=True)) == [None, None]


@pytest.mark.parametrize("option", ["phonemes", "names"])
def test_they_are_refused_outside_a_dry_run(service, option):
    response = service.post_book(book_of("Hello."), **{option: True})
    assert (response.status_code, response.json()["error"]["param"]) == (400, option)


def test_a_close_guess_is_listed_with_the_other_readings(service):
    script = dry_run(service, "She will read it.", "Oh dear. What a row.", voice="af_heart")
    (guess,) = script["close_guesses"]
    assert (guess["row"], guess["sentence"][guess["offset"] :]) == (3, "row.")
    assert {each["ipa"] for each in (guess["chosen"], *guess["others"])} == {"ɹˈoʊ", "ɹˈaʊ"}
    (warning,) = script["warnings"]
    assert f"'row' ({guess['chosen']['name']}) in row 3" in warning


def test_every_unknown_word_is_listed_but_no_regular_form_of_a_known_one(service):
    rows = "Slithy Zorvane came, unsmilingly.", "The slithy neighbourhoods feared Quillick."
    script = dry_run(service, *rows, voice="af_heart", names=True, lexicon="Quillick,kwillik")
    found = [(each["word"], each["count"], each["row"]) for each in script["unknown_words"]]
    assert found == [("slithy", 2, 3), ("Zorvane", 1, 2)]
    assert script["unknown_words"][1]["guessed_ipa"] == "zˈɔːɹveɪn"
    assert script["unknown_names"] == [{"name": "Zorvane", "count": 1}]
