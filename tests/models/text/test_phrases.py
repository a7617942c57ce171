import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.references.transcripts import recase
from models.text.cleaning import has_words
from models.text.lexicon import Lexicon, Pronunciation
from models.text.pipeline import TextPipeline
from rhapsode_schema.text import clean

FRAGMENTS = [
    *'.,:;!?"“”\'()[]—…。-–/$£%°&*_#+=^x½Ⅸ²🎉雨', " ", " ", " ", "\n\n", "0", "1", "12", "1864",
    "000", "th", "s", "km", "in", "p.m.", "May", "Mr.", "St.", "No.", "Chapter", "Henry", "I", "IV",
    "h", "e", "z. B.", "M.", "er", "Uhr", "siècle", "XIV", "º", "Juni", "mai",
    "STOP", "Ann", "[sigh]", "www.a.com", "AD", "\U000f0000",
]  # fmt: skip
MESSY = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)
LEXICON = Lexicon([Pronunciation("Ann", "An nuh")])
TAGS = r"\[[a-z 0-9]+\]"


def read(text, language="en", **options):
    warnings = []
    phrases = TextPipeline(language, warn=warnings.append, **options).phrases(text)
    return [phrase.spoken for phrase in phrases], warnings


@settings(max_examples=300)
@given(
    MESSY | st.text(),
    st.integers(8, 80),
    st.sampled_from(["en", "de", "fr", "es", "it", "pt", "ja", None]),
)
def test_the_sources_of_the_phrases_are_the_whole_text_in_order(text, limit, language):
    phrases = list(TextPipeline(language, limit, LEXICON, tags=TAGS).phrases(text))
    sources = "".join(phrase.source for phrase in phrases)
    expected = re.sub("[\U000f0000-\U0010fffd]", "\ufffd", clean(text))
    assert sources.replace(" ", "") == expected.replace(" ", "")
    assert all(len(phrase.spoken) <= limit for phrase in phrases)
    if language not in ("ja", None):
        assert not any(re.search("[0-9]", phrase.spoken) for phrase in phrases if "[" not in text)


@given(st.lists(st.sampled_from(["mill", "oak", "fen"]) | MESSY), st.integers(20, 80))
def test_plain_words_are_all_spoken_in_order_whatever_stands_between_them(parts, limit):
    text = " ".join(parts)
    spoken = " ".join(read(text, max_characters=limit)[0])
    plain = re.compile(r"\b(?:mill|oak|fen)\b")
    assert plain.findall(spoken.lower()) == plain.findall(text)
    assert has_words(spoken) or not re.search("[A-Za-z0-9]", text)


def test_each_phrase_keeps_the_authors_own_words():
    phrases = TextPipeline("en").phrases("Dr. Li paid $5. _Never_ again! 🎉\n\n* * *")
    assert [(phrase.source, phrase.spoken, phrase.ends) for phrase in phrases] == [
        ("Dr. Li paid $5.", "Doctor Li paid five dollars.", "sentence"),
        ("_Never_ again! 🎉", "Never again!", "paragraph"),
        ("* * *", "", "paragraph"),
    ]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("The har\u00adbour\r\nfroze.", "The harbour froze."),
        ("The har\u00ad\nbour win-\ndow is well-\nknown.", "The harbour window is well-known."),
        ("pre-\nand post-war", "pre- and post-war"),
        ("a gold-\nen col-\nor", "a golden color"),
        ("Well… perhaps... or . . . not.", "Well… perhaps… or… not."),
        ("A ﬁne, _very_ **odd**, _un_likely 𝐝𝐚𝐲--no.", "A fine, very odd, unlikely day—no."),
    ],
)
def test_clean_ups(written, spoken):
    assert read(written) == ([spoken], [])


def test_a_transcript_in_capitals_is_recased():
    assert recase("IT WAS LATE WHEN I RANG THE BBC") == "It was late when I rang the BBC"
    assert recase("ES WAR SPÄT") == "Es war spät"
    assert recase("It was LATE") == "It was LATE"


def test_a_run_without_punctuation_is_cut_after_its_numbers_have_grown():
    spoken, _ = read("and 777 mills turned " * 60 + "lantern")
    assert max(map(len, spoken)) <= 300
    assert " ".join(spoken) == "and seven hundred and seventy-seven mills turned " * 60 + "lantern"


@pytest.mark.parametrize("written", ["◆◇ Onward.", "Onward 👨‍👩‍👧.", "Onward❤️."])
def test_emoji_and_ornaments_are_left_out_with_a_warning(written):
    (spoken,), (warning,) = read(written)
    assert spoken.replace(" ", "") == "Onward."
    assert "emoji" in warning


@pytest.mark.parametrize("language", ["nl", None])
def test_other_languages_get_clean_ups_and_no_english_words(language):
    text = "Das _ist_ Kapitel Ⅸ... Dr. Kern zahlte 1864 nur 2,75 € & 5 %."
    spoken = "Das ist Kapitel 9… Dr. Kern zahlte 1864 nur 2,75 € & 5 %."
    assert read(text, language) == ([spoken], [])


def test_with_no_language_only_evident_english_is_normalised():
    assert read("She paid $5.", None)[0] == ["She paid five dollars."]
    for text in ("Kapitel 3", "Er kam um 5 Uhr.", "Tengo 3 gatos negros.", "Он купил 5 the"):
        assert read(text, None)[0] == [text]


def test_an_engine_can_be_left_to_read_numbers_itself():
    assert read("STOP at _No. 5_", normalises=False)[0] == ["STOP at No. 5"]


def test_letters_that_the_voice_cannot_speak_are_reported_and_kept():
    spoken, (warning,) = read("He wrote Привет there.")
    assert spoken == ["He wrote Привет there."]
    assert "cannot speak Cyrillic" in warning
    assert read("Он написал hello.", "ru")[1] == read("雨が降る。", "ja")[1] == []
    assert "cannot speak Runic" in read("It read ᚠᚢᚦ there.")[1][0]
    assert read("Nguyễn’s ﬁne Hawaiʻi was 𝐛𝐨𝐥𝐝.")[1] == []


def test_an_engines_own_tags_are_untouched_and_never_cut():
    spoken, warnings = read("We had 2 [wait 2 s] more.", tags=TAGS, max_characters=14)
    assert (spoken, warnings) == (["We had two", "[wait 2 s]", "more."], [])
    assert read("<|LOUD_2|> Go.", tags=r"<\|\w+\|>") == (["<|LOUD_2|> Go."], [])


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Ann, Anna and ANN’s _Ann_", "AN-uh, Anna and AN-uh’s AN-uh"),
        ("St. Ann Lee came", "Saint annalee came"),
        ("Polish polish", "poh-lish polish"),
        ("Quay quay", "key key"),
        ("I❤R2", "I love are two"),
        ("O’Dea", "oh-day"),
        ("在行长家", "在háng zhǎng家"),
    ],
)
def test_the_lexicon_matches_whole_words_and_the_longest_first(written, spoken):
    entries = {"Ann": "AN-uh", "Ann Lee": "annalee", "Polish": "poh-lish", "quay": "key"}
    entries |= {"❤": "love", "R2": "are 2", "O'Dea": "oh-day", "行长": "háng zhǎng"}
    lexicon = Lexicon(Pronunciation(*entry) for entry in entries.items())
    assert read(written, lexicon=lexicon)[0] == [spoken]


def test_ipa_goes_to_engines_that_take_it_and_the_rest_get_the_respelling_or_a_warning():
    both, only = Pronunciation("Niamh", "neev", "niːv"), Pronunciation("Tadhg", ipa="taɪɡ")
    lexicon, text = Lexicon([both, only]), "Niamh's Tadhg"
    with_ipa = read(text, lexicon=lexicon, takes_phonemes=True)
    assert with_ipa == (["[Niamh's](/niːvz/) [Tadhg](/taɪɡ/)"], [])
    spoken, (warning,) = read(text, lexicon=lexicon)
    assert spoken == ["neev's Tadhg"]
    assert "takes no IPA" in warning


def test_an_entry_for_one_language_leaves_the_others_alone():
    lexicon = Lexicon([Pronunciation("Jan", "yahn", language="en-GB")])
    assert read("Jan", "en", lexicon=lexicon) == (["yahn"], [])
    spoken, (warning,) = read("Jan", "de", lexicon=lexicon)
    assert (spoken, "no entries for de" in warning) == (["Jan"], True)


def test_the_html_of_subtitles_and_exports_is_not_spelt_out():
    text = "<i>Tom</i> &amp; Jo&nbsp;ran.<br>It&#8217;s <B>late</B>."
    assert read(text) == (["Tom and Jo ran.", "It’s late."], [])


def test_asterisks_that_hide_letters_are_reported_and_those_of_emphasis_are_not():
    assert read("Oh d*mn.")[1] == ["left out, since no voice can say it: *."]
    assert read("Un*believ*able, *so good*ish.") == (["Unbelievable, so goodish."], [])


def test_terminal_colours_are_not_spoken():
    assert clean("\x1b[1;32mAll\x1b[0m aboard [2m].") == "All aboard [2m]."
