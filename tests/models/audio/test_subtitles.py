import io
import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from models.audio.samples import Word
from models.audio.subtitles import (
    EXTENSIONS,
    LINE_COLUMNS,
    TimedText,
    split_into_cues,
    time_words,
    write_subtitles,
)


def said(text):
    return [Word(word, index, index + 0.5) for index, word in enumerate(text.split())]


def test_written_words_take_the_times_of_what_was_said_for_them():
    words = time_words(
        "“Dr. Lee paid $5 — twice.”", 0, 9, said("Doctor Lee paid five dollars twice")
    )
    times = {word.text.strip(): (word.start_seconds, word.end_seconds) for word in words}
    assert [times["“Dr."], times["paid"], times["twice.”"]] == [(0, 0.5), (2, 2.5), (5, 5.5)]
    assert (times["$5"][0], times["—"][1]) == (3, 4.5)


def test_a_long_sentence_is_cut_at_its_clauses():
    text = (
        "The ferry had left the quay long before midnight, and nobody who stood there "
        "in the rain could say when it would come again."
    )
    first, second = split_into_cues(time_words(text, 0, 30, said(text)), 0, 30)
    assert " ".join(first.lines).endswith("midnight,")
    assert (len(second.lines), second.start_seconds) == (2, 9)


def test_with_no_word_times_a_clause_begins_where_a_pause_ends():
    words = time_words(
        "Well, the rain fell, and the river rose.", 0, 5, [], [(0.7, 1.2), (2.6, 2.8)]
    )
    assert [words[index].start_seconds for index in (1, 4)] == [1.2, 2.8]
    lone = time_words("So, the rain fell and the river rose.", 0, 5, [], [(4, 4.5)])
    assert lone[1].start_seconds < 1


def test_a_word_that_was_timed_from_before_a_pause_starts_after_it():
    heard = [Word("Well", 0, 0.4), Word("yes", 0.4, 1.5)]
    words = time_words("Well, yes.", 0, 1.5, heard, [(0.5, 1)])
    assert words == [Word("Well, ", 0, 0.5), Word("yes.", 1, 1.5)]


@given(st.lists(st.text("ab,. \n<—雨。「ก", max_size=60)).map("".join), st.text("ab ", max_size=40))
def test_cues_hold_every_character_in_order_and_fill_their_time(source, spoken):
    cues = list(split_into_cues(time_words(source, 2, 12, said(spoken)), 2, 12))
    lines = [line for cue in cues for line in cue.lines]
    assert "".join("".join(lines).split()) == "".join(source.split())
    assert all(0 < len(line) <= LINE_COLUMNS for line in lines)
    edges = [2, *(edge for cue in cues for edge in (cue.start_seconds, cue.end_seconds)), 12]
    assert all(a <= b for a, b in pairwise(edges))
    assert not cues or edges[::2] == edges[1::2]


def test_times_pass_a_hundred_hours_and_text_is_never_markup():
    files = {extension: io.BytesIO() for extension in EXTENSIONS}
    text = "1 --> 2\n\n{\\an8}<i>"
    write_subtitles(files, [TimedText(7, text, 360_059.9996, 360_061.5, [])], 360_062)
    srt, vtt = (files[name].getvalue().decode() for name in ("srt", "vtt"))
    assert srt == "1\n100:01:00,000 --> 100:01:01,500\n1 --\u2060> 2 {\u2060\\an8}<\u2060i>\n\n"
    assert vtt == "WEBVTT\n\n100:01:00.000 --> 100:01:01.500\n1 --&gt; 2 {\\an8}&lt;i&gt;\n\n"
    assert json.loads(files["json"].getvalue())["segments"][0]["text"] == "1 --> 2 {\\an8}<i>"


def test_a_typed_reading_is_shown_as_its_word():
    files = {extension: io.BytesIO() for extension in EXTENSIONS}
    write_subtitles(files, [TimedText(2, "She [read](/ɹɛd/) it.", 0, 1, [])], 1)
    assert files["srt"].getvalue().decode().splitlines()[2] == "She read it."
