import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from models.text.segmentation import segment
from rhapsode_schema.text import clean

PROSE = st.lists(
    st.sampled_from(
        [*'.,;!?"“”‘’()—…。、\n', " ", " ", "\n\n", "Mr.", "the mill", "It", "3.5", "雨"]
    )
).map("".join)


def texts(text, limit=300, language="en"):
    return [piece.text for piece in segment(clean(text), language, limit)]


@given(st.text() | PROSE, st.integers(1, 60), st.sampled_from(["en", "de", "ja", "ar", "xx"]))
@example("word " * 2000, 50, "en")
@example("x" * 9000, 50, "en")
def test_no_text_is_lost_or_reordered_and_every_piece_fits(text, limit, language):
    pieces = texts(text, limit, language)
    assert "".join(pieces).replace(" ", "") == clean(text).replace(" ", "")
    assert all(0 < len(piece) <= limit and piece == piece.strip() for piece in pieces)


@given(st.lists(st.text("abc,", min_size=1, max_size=12), min_size=1), st.integers(12, 60))
def test_a_word_that_fits_is_never_cut(words, limit):
    assert " ".join(texts(" ".join(words), limit)).split() == words


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Amery Jr. lives on St. Anne St. now."],
        ["In 1864 we sold 1,864 jars at $2.75.", "Then we stopped."],
        ["“Is it locked?”", "“Run!”"],
        ["“Go home.”’", "We went."],
        ["‘Who?’ she said.", "Nobody knew."],
    ],
)
def test_sentences(sentences):
    assert texts(" ".join(sentences)) == sentences


def test_full_width_stops_end_sentences():
    assert texts("雨が降っています。" * 40, language="ja") == ["雨が降っています。"] * 40


def test_a_long_sentence_is_cut_at_its_strongest_clause():
    pieces = list(segment("We waited, and we waited; the boat, at last, came in.", "en", 40))
    assert [(piece.text, piece.ends) for piece in pieces] == [
        ("We waited, and we waited;", "clause"),
        ("the boat, at last, came in.", "sentence"),
    ]


def test_a_long_quotation_is_cut_at_its_sentences_and_not_at_titles():
    assert texts("“We shall go and see Mr. Hale today. He knows the way there.”", 45) == [
        "“We shall go and see Mr. Hale today.",
        "He knows the way there.”",
    ]


def test_an_unpunctuated_run_keeps_its_last_word_and_leaves_no_stub():
    pieces = texts("and the mill turned " * 60 + "lantern")
    assert pieces[-1].endswith("turned lantern")
    assert min(map(len, pieces)) > 200


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("zh", ["他说：“下雨了。”", "我们走吧！", "好吗？"]),
        ("ja", ["「雨だ。」と言った。", "はい！"]),
        ("de", ["Am 3. Mai kam z. B. Dr. Kern. ", "Er ging."]),
        ("fr", ["« Viens ! » ", "M. Roux vint."]),
        ("hi", ["वह आया। ", "वह गया।"]),
    ],
)
def test_sentences_of_other_languages(language, sentences):
    assert texts("".join(sentences), language=language) == [each.strip() for each in sentences]


def test_pieces_of_chinese_are_sized_by_the_time_that_they_take():
    pieces = texts("雨一直在下，" * 40, language="zh")
    assert all(60 < len(piece) <= 120 and piece.endswith("，") for piece in pieces)


def test_an_endless_run_of_accents_is_cut_into_whole_pieces():
    assert [len(piece.text) for piece in segment("x" + "\u0301" * 299, "en", 100)] == [100] * 3
