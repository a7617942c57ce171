import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.asr.transcription import AlignedWord, Transcription
from models.audio.samples import Audio, Word
from models.proofing.comparison import compare
from models.proofing.defects import Defect
from models.proofing.retakes import join, pieces_of, retake_key
from models.proofing.signal import Pace, check_signal
from models.proofing.verdicts import Verdict, best_take, check_take
from models.proofing.words import spoken_words
from models.text.inline_ipa import INLINE_IPA
from models.utterance import Manner, Utterance, take_key

RATE = 8000
LONG = "The ferry left the harbour at midnight, and nobody aboard could see the shore. " * 3
TEXTS = st.text(st.sampled_from([*"abc de,.;'’“-7 の雨", "é", "—"]), max_size=150)


@pytest.mark.parametrize(
    ("text", "heard", "language"),
    [
        (
            "Mister Grey paid twenty pounds in eighteen sixty-four.",
            "Mr. Gray paid £20 in 1864.",
            "en",
        ),
        ("Their colour is not for you to know.", "There color is knot four you two no", "en-GB"),
        ("Ask Siobhan to meet Hatherley to-night.", "Ask Shivon to meet Hathorly tonight.", "en"),
        ("[Sean](/ʃɔn/) is here.", "Shawn is here.", "en"),
        ("It pays four and a half per cent now.", "It pays 4.5% now.", "en"),
        ("“Is it locked?” “Run!”", "Is it locked? Run.", "en"),
        ("No.", "Know.", "en"),
        ("Two.", "2", "en"),
        ("Sie kam um drei Uhr, daß er staunte.", "Sie kam um 3 Uhr, dass er staunte", "de"),
        ("雨が降っています。", "雨が降っています", "ja"),
        ("बारिश हो रही है।", "बारिश हो रही है", "hi"),
        ("Words of no known tongue.", "words of no known tongue", "zz"),
    ],
)
def test_spelling_names_and_homophones_pass(text, heard, language):
    assert compare(text, heard, language).defects == []


@pytest.mark.parametrize(
    ("text", "heard", "flaw"),
    [
        ("Put the kettle on, Marta.", "Put the kettle on.", Defect.END_LOST),
        (LONG + "Lantern.", LONG, Defect.END_LOST),
        ("It settled on his nose.", "It settled on his mouth.", Defect.END_LOST),
        ("She did not go home.", "She did go home.", Defect.WORDS_MISSING),
        (
            "She went to the mill alone.",
            "She went to the mill to the mill alone.",
            Defect.WORDS_REPEATED,
        ),
        ("“Is it locked?” “Run!”", "Is it locked? Run! Shabba dooba.", Defect.WORDS_ADDED),
        (
            "She went to the mill.",
            "Beyond the wall. She went to the mill.",
            Defect.REFERENCE_LEAKED,
        ),
        ("She went to the mill alone.", "She bought seventy pigs alone.", Defect.WORDS_WRONG),
        ("No.", "", Defect.END_LOST),
        ("Two.", "Thanks.", Defect.WORDS_WRONG),
    ],
)
def test_what_an_engine_gets_wrong_fails(text, heard, flaw):
    assert compare(text, heard, "en", "The tide was out beyond the wall.").defects == [flaw]


@given(TEXTS, TEXTS, st.sampled_from(["en", "de", None]))
def test_a_diff_has_every_word_of_both_sides_and_a_text_equals_itself(text, heard, language):
    found = compare(text, heard, language)
    for side, whole in ((1, text), (2, heard)):
        words = " ".join(change[side] for change in found.diff).split()
        assert words == [word.text for word in spoken_words(whole, language)]
    assert 0 <= found.score <= 1
    assert compare(text, text, language).defects == []


@pytest.mark.parametrize(
    ("heard", "seconds", "stray", "flaws"),
    [
        ("Bring that big lamp.", [0.3, 0.3, 0.3, 0.3], 0, []),
        ("Bring that lamp.", [0.3, 0.3, 0.3, 0.3], 0, []),
        ("Bring that lamp.", [0.3, 0.3, 0.05, 0.3], 0, [Defect.WORDS_MISSING]),
        ("Bring that big lamp.", [0.3, 0, 0.3, 0.3], 0, [Defect.WORDS_MISSING]),
        ("Bring that big lamp.", [0.3, 0.3, 0.3, 0.04], 0, [Defect.END_LOST]),
        ("Bring that big lamp.", [0.3, 0.3, 0.3, 0.3], 0.4, [Defect.WORDS_REPEATED]),
        ("Bring that big lamp.", [0.3, 0.3, 0.3, 0.3], 0.15, []),
        ("Bring that big lamp.", [0.3, 0.8, 0.3, 0.3], 0.15, [Defect.WORDS_REPEATED]),
    ],
)
def test_timing_overrules_a_transcript_that_guesses(heard, seconds, stray, flaws):
    text = "Bring that big lamp"
    words = [
        AlignedWord(word, 0, 0, each, -0.5, -5)
        for word, each in zip(text.split(), seconds, strict=True)
    ]
    assert check_take(text, "en", [], Transcription(heard, "en", words, stray)).defects == flaws


@pytest.mark.parametrize(
    ("seconds", "skip_log_odds", "flaws"),
    [(0.15, 2, [Defect.WORDS_MISSING]), (0.3, 2, []), (0.15, -5, []), (0.15, 0, [])],
)
def test_a_short_word_that_whisper_would_skip_is_missing(seconds, skip_log_odds, flaws):
    text = "Bring that big lamp"
    words = [AlignedWord(word, 0, 0, 0.3, -0.5, -5) for word in text.split()]
    words[2] = AlignedWord("big", 0, 0, seconds, -0.5, skip_log_odds)
    assert check_take(text, "en", [], Transcription(text, "en", words, 0)).defects == flaws


@pytest.mark.parametrize(
    ("level", "seconds", "speed", "flaws"),
    [
        (0.5, 2, 1, []),
        (1.0, 2, 1, []),
        (np.nan, 2, 1, [Defect.NOT_NUMBERS]),
        (0.001, 2, 1, [Defect.SILENT]),
        (3, 2, 1, [Defect.CLIPPED]),
        (0.5, 0.4, 1, [Defect.TOO_SHORT]),
        (0.5, 0.4, 4, []),
        (0.5, 14, 1, [Defect.TOO_LONG]),
        (0.5, 14, 0.25, []),
    ],
)
def test_the_cheap_checks(level, seconds, speed, flaws):
    frames = round(seconds * RATE)
    samples = (level * np.sin(np.arange(frames) / 3) * np.hanning(frames)).astype(np.float32)
    assert (
        check_signal(Audio(samples, RATE), "Put the kettle on, Marta.", speed, Pace(3, 40)) == flaws
    )


def test_the_best_take_passes_or_has_sound_and_is_the_earliest_of_equals():
    silent, lost = Verdict([Defect.SILENT]), Verdict([Defect.END_LOST], "", 0.9)
    assert best_take([lost, Verdict([], "", 0.8)]) == 1
    assert best_take([silent, Verdict([Defect.CLIPPED, Defect.TOO_LONG])]) == 1
    assert best_take([Verdict([Defect.END_LOST], "", 0.5), lost, lost]) == 1


@given(
    st.lists(
        st.sampled_from(["lantern", "well,", "[de Vere, Jr](/dəˈvɪə, dʒ/)"]),
        min_size=1,
        max_size=30,
    )
)
def test_retakes_keep_every_word_and_mark_under_keys_of_their_own(words):
    utterance = Utterance(" ".join(words), Manner("1", "voice"))
    for retake in range(4):
        texts = [piece.text for piece in pieces_of(utterance, retake)]
        assert " ".join(texts) == utterance.text
        assert [m for text in texts for m in INLINE_IPA.findall(text)] == INLINE_IPA.findall(
            utterance.text
        )
    keys = [retake_key("ann", "tone", utterance, retake) for retake in range(4)]
    assert (keys[0], len(set(keys))) == (take_key("ann", "tone", utterance), 4)


def test_a_take_in_halves_keeps_its_words_times():
    half = Audio(np.ones(RATE, np.float32), RATE, (Word("a", 0.25, 0.5),))
    whole = join([half, half])
    assert [word.start_seconds for word in whole.words] == [0.25, 1.35]
    assert whole.samples[round(1.1 * RATE) - 1 :][:2].tolist() == [0, 1]


def test_the_chosen_reading_of_a_heteronym_is_expected():
    text = "She [read](/ɹˈɛd/) the letter."
    for heard in ("She read the letter.", "She red the letter."):
        assert (compare(text, heard, "en").score, compare(text, heard, "en").defects) == (1, [])
    assert compare(text, "She reed the letter.", "en").defects == [Defect.WORDS_WRONG]
    assert compare("She had read it.", "She had red it.", "en").score == 1


@pytest.mark.parametrize(
    ("text", "heard"),
    [("[W](/wə/)-what was it?", "What was it?"), ("[Grrr](/ɡɹˈɜː/).", "Gah!")],
)
def test_a_transcript_may_leave_out_or_respell_a_stammer_or_an_interjection(text, heard):
    assert compare(text, heard, "en").defects == []


def test_a_transcripts_digits_are_read_in_its_language():
    assert compare("Il a quarante sacs.", "Il a 40 sacs.", "fr").score == 1
