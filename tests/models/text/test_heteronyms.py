import re

import pytest

from models.text.espeak import transcribe
from models.text.heteronyms.readings import all_readings, readings_of
from models.text.lexicon import Lexicon, Pronunciation
from models.text.neighbours import CHARACTERS, Neighbours, with_neighbours
from models.text.pipeline import TextPipeline


def phrases(text, voice="en-us", lexicon=(), **neighbours):
    pipeline = TextPipeline("en", lexicon=Lexicon(lexicon), takes_phonemes=True, espeak_voice=voice)
    return list(pipeline.phrases(text, neighbours=Neighbours(**neighbours)))


def spoken(text, **options):
    return " ".join(phrase.spoken for phrase in phrases(text, **options))


@pytest.mark.parametrize(
    ("text", "american", "british"),
    [
        ("Then she read the telegram aloud.", "ɹˈɛd", "ɹˈɛd"),
        ("The captain answered with a stiff bow.", "bˈaʊ", "bˈaʊ"),
        ("The boots were heavy as lead.", "lˈɛd", "lˈɛd"),
        ("How do those poor people live?", "lˈɪv", "lˈɪv"),
        ("She studied the minute particles.", "maɪnˈuːt", "maɪnjˈuːt"),
        ("Please excuse my sister.", "ɛkskjˈuːz", "ɛkskjˈuːz"),
        ("He wound his scarf around the post.", "wˈaʊnd", "wˈaʊnd"),
    ],
)
def test_a_voice_is_given_the_reading_that_the_sense_needs(text, american, british):
    for voice, sounds in (("en-us", american), ("en", british)):
        assert sounds not in transcribe(text, voice)
        assert sounds in transcribe(spoken(text, voice=voice), voice)


@pytest.mark.parametrize(
    "text", ["He had read it.", "The wind blew.", "Wait a minute.", "I will read the red book."]
)
def test_a_sentence_that_espeak_says_right_is_left_as_it_is(text):
    (phrase,) = phrases(text)
    assert (phrase.spoken, len(phrase.guesses)) == (text, 1)


def test_the_tense_of_the_story_settles_read():
    def reading(around):
        (phrase,) = phrases("I read the note.", before=f"{around}\n\n", after=f"\n\n{around}")
        return phrase.guesses[0].reading.name

    assert reading("The door opened. Tom came in and sat down. It was late.") == "past"
    assert reading("The door opens. Tom comes in and sits down. It is late.") == "present"


def test_a_line_sees_only_the_text_near_it():
    lines = [f"Line {number} " * 10 for number in range(30)]
    for number, (line, neighbours) in enumerate(with_neighbours(iter(lines), str)):
        assert line == lines[number]
        assert neighbours.before == "\n\n".join([*lines[:number], ""])[-CHARACTERS:]
        assert neighbours.after == "\n\n".join(["", *lines[number + 1 :]])[:CHARACTERS]


def test_a_lexicon_or_a_typed_reading_wins():
    assert spoken("She read it.", lexicon=[Pronunciation("read", "read")]) == "She read it."
    (phrase,) = phrases("She [read](/ɹiːd/) it.")
    assert (phrase.spoken, phrase.guesses) == ("She [read](/ɹiːd/) it.", ())


def test_a_guess_has_its_place_in_the_authors_words_and_its_other_readings():
    _, phrase = phrases("It cost $5. Mr. Lee made his _bow_ and left.")
    (guess,) = phrase.guesses
    assert phrase.source == "Mr. Lee made his _bow_ and left."
    assert phrase.source[guess.offset :].startswith("bow")
    assert {guess.reading, *guess.others} == set(readings_of("Bow"))


def test_a_guess_is_close_only_where_the_context_tells_little():
    assert phrases("What a row.")[0].guesses[0].is_close
    assert not phrases("She will read it.")[0].guesses[0].is_close


def test_a_mark_takes_the_accent_that_the_voice_learnt_and_keeps_the_article_right():
    assert transcribe("the [object](/ˈɑːbdʒɛkt/)", "en") == "ðɪ ˈɒbdʒɛkt"


def test_an_engine_that_takes_text_gets_no_marks():
    (phrase,) = TextPipeline("en").phrases("Shh, she read _that_ one, d-didn't she?")
    assert phrase.spoken == "Shh, she read that one, d-didn't she?"


def test_every_heteronym_has_readings_that_differ_and_that_can_be_typed():
    for word, readings in all_readings().items():
        assert len({reading.american for reading in readings}) == len(readings) > 1, word
        assert not any(re.search("[ /'gr]", each.american + each.british) for each in readings)
