"""Tests what is not a number: noises, dialect, keys, pauses, layout and emphasis."""

import pytest

from models.errors import MarkupError
from models.text.espeak import transcribe
from models.text.neighbours import Neighbours
from models.text.pipeline import TextPipeline
from models.text.ssml import parse_ssml


def read(text, language="en-US", after=""):
    warnings = []
    pipeline = TextPipeline(
        language, takes_phonemes=True, warn=warnings.append, espeak_voice="en-us"
    )
    spans = parse_ssml(text, None, warnings.append)
    neighbours = Neighbours(after=after)
    return [p for s in spans for p in pipeline.phrases(*s.parts, neighbours=neighbours)], warnings


def spoken(text, language="en-US"):
    return " ".join(phrase.spoken for phrase in read(text, language)[0])


@pytest.mark.parametrize(
    "text",
    ["Shh!", "Ssh, now.", "Mmmm, pie.", "Brrr.", "Mhm.", "Hmmph!", "Pfft.", "Zzz.", "B-b-but why?"],
)
def test_a_noise_is_not_spelt_out(text):
    letter_names = ("ˈeɪtʃ", "ˈɛm", "ˈɑːɹ", "ˈiː", "ˈɛf", "ˈɛs")
    assert any(name in transcribe(text, "en-us") for name in letter_names)
    assert not any(name in transcribe(spoken(text), "en-us") for name in letter_names)


@pytest.mark.parametrize(
    ("written", "sounds"),
    [
        ("W-where", "wə wˈɛɹ"),
        ("Ch-ch-cheese", "tʃə tʃə tʃˈiːz"),
        ("S-stop", "sə stˈɑːp"),
        ("hopin'", "hˈoʊpɪn"),
        ("'orse", "ˈɔːɹs"),
    ],
)
def test_a_stammer_or_a_dropped_letter_takes_its_sound_from_the_word(written, sounds):
    assert transcribe(spoken(written), "en-us") == sounds


@pytest.mark.parametrize(
    "text",
    ["re-rent it", "a T-test on D-Day", "so-so", "HM Customs", "walkin' home", "'eat up,' he said"],
)
def test_what_only_looks_like_one_is_left_alone(text):
    assert spoken(text) == text


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Fish 'n' chips is more 'n enough.", "Fish and chips is more than enough."),
        ("Press 'y' or 'n' by five o' clock.", "Press 'y' or 'n' by five o' clock."),
        ("T'Challa called it 're-entry'.", "T'Challa called it 're-entry'."),
        ("Mr. B—y met Lady D—d, by G—d.", "Mister B—y met Lady D—d, by God."),
        (
            "A boy of 16— in the spring of 18—",
            "A boy of sixteen— in the spring of eighteen something",
        ),
        ("It hit #1, then #2.", "It hit number one, then number two."),
        ("Dial #2 at (3,4).", "Dial pound two at (three, four)."),
        ("+ 5 more", "plus five more"),
        ("Her time was 10:05:02.", "Her time was ten hours five minutes and two seconds."),
        ("Go t' th' mill wi’ a bit o' bread.", "Go to the mill with a bit of bread."),
        ("He's in t' yard an' all.", "He's in the yard and all."),
        ("‘Nor I’, she said.", "‘Nor I’, she said."),
        ("We don´t, it`s true, he did n't.", "We don't, it's true, he didn't."),
        ("She walk'd on.", "She walked on."),
        ("Nooo, it is gooood.", "No, it is good."),
        ("It rose 2,75 points.", "It rose two point seven five points."),
        ("See verses 3,4.", "See verses three, four."),
        ("It fell at 17:30:00.", "It fell at seventeen thirty."),
        ("It lasted 10:30:00.", "It lasted ten hours thirty minutes and zero seconds."),
        ("(AD 14–37), 4 BC–AD 65", "(AD fourteen to thirty-seven), four BC to AD sixty-five"),
        ("It was 1861--65.", "It was eighteen sixty-one to sixty-five."),
        ("1 ℔ of tea, 500l. a year", "one pound of tea, five hundred pounds a year"),
        ("“Mr. John St.—well!”", "“Mister John Saint—well!”"),
        ("In 17— he said d—d fool.", "In seventeen something he said damned fool."),
        ("Press * or #, or dial *70.", "Press star or pound, or dial star seven zero."),
        ('<say-as interpret-as="telephone">*31#</say-as>', "star, three one, pound"),
        ("Press **hard**.", "Press hard."),
        ("Press *hard* on the # key.", "Press [hard](/ˈ/) on the pound key."),
        ("See [our map](https://a.org/m_(1)) now.", "See our map now."),
    ],
)
def test_readings(written, expected):
    assert spoken(written) == expected


def test_a_british_voice_says_hash():
    assert spoken("Press #.", "en-GB") == "Press hash."


def test_a_placeholder_is_reported():
    phrases, warnings = read("Hi {{ first_name }}, <size=9>it</size> is %s, 50% off.")
    assert phrases[0].spoken.startswith("Hi first name, it is")
    assert [each.split(" looks")[0] for each in warnings] == ["{{ first_name }}", "<size=9>", "%s"]


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [("[pause:2s]", 2), ("[Pause 250 ms]", 0.25), ("[3 second pause]", 3), ("[pause]", 0.7)],
)
def test_a_pause_tag_is_that_silence(tag, seconds):
    first, second = parse_ssml(f"In. {tag} Out.", None, pytest.fail)
    assert (first.pause_seconds, "".join(second.parts).strip()) == (seconds, "Out.")


def test_a_pause_tag_is_checked_and_an_engines_own_is_left_to_it():
    with pytest.raises(MarkupError, match="cannot last '2 weeks'"):
        parse_ssml("[pause 2 weeks]", None, pytest.fail)
    (span,) = parse_ssml("In [pause] out", r"\[\w+\]", pytest.fail)
    assert span.parts == ["In [pause] out"]


def test_a_transcripts_note_of_a_long_break_is_text():
    (span,) = parse_ssml("In. [10 minute break] Out.", None, pytest.fail)
    assert span.parts == ["In. [10 minute break] Out."]


def test_markdown_blocks_get_pauses():
    phrases, warnings = read("# Tools\nBring these\n* a saw\n* a long\n  rope")
    assert [phrase.spoken for phrase in phrases] == ["Tools", "Bring these", "a saw", "a long rope"]
    assert ({phrase.ends for phrase in phrases}, warnings) == ({"paragraph"}, [])


@pytest.mark.parametrize("end", ["  \n", "\n", "\u2028"])
def test_a_line_of_verse_gets_a_short_pause(end):
    phrases, _ = read(end.join(["The tide is out", "The boats lie still.", "And night comes on"]))
    assert [(phrase.spoken, phrase.ends) for phrase in phrases] == [
        ("The tide is out,", "line"),
        ("The boats lie still.", "sentence"),
        ("And night comes on", "paragraph"),
    ]


def test_wrapped_prose_is_not_verse():
    text = "The tide was out and the\nboats lay still while the\nnight came on."
    assert spoken(text) == text.replace("\n", " ")


@pytest.mark.parametrize(
    ("row", "following", "ends"),
    [
        ("“Come in,”", "Ann said.", "clause"),
        ("“Who is it?”", "asked Ann.", "sentence"),
        ("Ann said:", "“Come in.”", "sentence"),
        ("and then", "she left.", "clause"),
        ("Part One", "Ann left.", "paragraph"),
        ("Ann left.", "eBay called.", "paragraph"),
    ],
)
def test_a_row_that_ends_in_mid_sentence_gets_its_punctuations_pause(row, following, ends):
    assert read(row, after=f"\n\n{following}")[0][-1].ends == ends


@pytest.mark.parametrize("marked", ["_you_", "*you*", "<i>you</i>", "<emphasis>you</emphasis>"])
def test_an_emphasised_word_gets_a_stress(marked):
    assert "juː" in transcribe("If you say so.", "en-us")
    assert "jˈˈuː" in transcribe(spoken(f"If {marked} say so."), "en-us")


def test_a_title_in_italics_is_not_stressed():
    assert spoken("He wrote _A Tale of the Sea_.") == "He wrote A Tale of the Sea."
