import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from books.errors import InvalidRequestError
from books.speakers import lines
from books.speakers.attribution import attribute_speakers
from books.speakers.lines import guess_speakers, in_memory, split_speech
from models.text.cleaning import has_words
from models.text.script import Chapter, Diagnostics, Line

PARTS = [*"\"'“”‘’„‚«»‹›—–-.,!?:_ \n", " ", "said ", "Ann ", "he ", "dit-il", "no", "&amp;", "<b>"]
PARAGRAPHS = st.lists(st.lists(st.sampled_from(PARTS), max_size=25).map("".join), max_size=5)


def split(*texts, language="en", diagnostics=None):
    chapter = Chapter("", [Line(text, row) for row, text in enumerate(texts)])
    return split_speech([chapter], language, diagnostics or Diagnostics())[0].lines


@settings(max_examples=300)
@given(PARAGRAPHS, st.sampled_from(["en", "de", "fr", "es", "it", "pt"]))
def test_no_character_is_lost_changed_or_reordered(texts, language):
    pieces = split(*texts, language=language)
    assert [each.row for each in pieces] == sorted(each.row for each in pieces)
    for row, text in enumerate(texts):
        own = [each.text for each in pieces if each.row == row]
        assert "".join(own) == text
        assert len(own) == 1 or all(map(has_words, own))


@settings(max_examples=40)
@given(PARAGRAPHS)
def test_guessing_changes_no_text_and_gives_the_same_result_again(texts):
    pieces = split(*texts)
    book = guess_speakers([Chapter("", pieces)], "en", [], attribute_speakers)
    assert [each.text for each in book.lines] == [each.text for each in pieces]
    assert guess_speakers(book.chapters, "en", [], attribute_speakers) == book


def test_a_tag_is_joined_to_its_speech_by_the_pause_that_the_sentence_calls_for():
    pieces = split("“Who?” she asked. “Tom,” he said, “of course.” She left.")
    assert [each.boundary for each in pieces] == [
        "clause", "sentence", "clause", "clause", "sentence", None,
    ]  # fmt: skip


def test_punctuation_after_a_closing_mark_stays_with_the_speech():
    pieces = split("»Komm«, sagte er, »jetzt«. Sie kam.", language="de")
    assert [each.text for each in pieces] == ["»Komm«, ", "sagte er, ", "»jetzt«. ", "Sie kam."]


def test_a_row_with_its_own_speaker_or_voice_stays_whole():
    rows = [Line("“Go,” he said.", 2, speaker="Tom"), Line("“Go,” he said.", 3, voice="low")]
    assert split_speech([Chapter("", rows)], "en", Diagnostics())[0].lines == rows


def test_an_ssml_element_is_never_cut_in_two():
    diagnostics = Diagnostics()
    pieces = split('<prosody rate="slow">“Go,” he said.</prosody>', diagnostics=diagnostics)
    assert [each.speaker for each in pieces] == ["Narrator"]
    assert "Close the element" in diagnostics.warnings[0]
    assert len(split('“<emphasis>Go</emphasis>,” he said. <break time="1s"/>')) == 2


def test_a_book_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(lines, "MAX_CAST_CHARACTERS", 10)
    with pytest.raises(InvalidRequestError, match=r"by row 3\. Split it into volumes"):
        in_memory([Chapter("", [Line("Eight ch", 2), Line("and more", 3)])])
