import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import MarkupError
from models.text.pipeline import TextPipeline
from models.text.ssml import VoiceSettings, parse_ssml


def say(text, language="en"):
    warnings = []
    pipeline = TextPipeline(language, takes_phonemes=True, warn=warnings.append)
    spans = parse_ssml(text, None, warnings.append)
    return " ".join(p.spoken for each in spans for p in pipeline.phrases(*each.parts)), warnings


def say_as(kind, text, more=""):
    return f'<say-as interpret-as="{kind}" {more}>{text}</say-as>'


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ('<?xml version="1.0"?>\n<speak>Tom &amp; Jo<!-- no --></speak>', "Tom and Jo"),
        ("Q&A for <Ann> at <sub alias=“Number 10”>home</sub>", "Q and A for Ann at Number ten"),
        ("<phoneme alphabet='ipa' ph='təˈmɑː.təʊ'>tomato</phoneme>", "[tomato](/təˈmɑːtəʊ/)"),
        (say_as("characters", "abc1"), "A.B.C. one"),
        (say_as("cardinal", "1864"), "one thousand eight hundred and sixty-four"),
        (say_as("ordinal", "IV"), "fourth"),
        (say_as("digits", "120"), "one two zero"),
        (say_as("telephone", "55-01"), "five five, zero one"),
        (say_as("date", "3/4/1905", 'format="dmy"'), "the third of April, nineteen oh five"),
        (say_as("date", "1905-04", 'format="ym"'), "April nineteen oh five"),
        (say_as("time", "2:30pm"), "two thirty PM"),
    ],
)
def test_readings(written, spoken):
    assert say(written)[0] == spoken


def test_say_as_gives_no_english_words_to_another_language():
    assert say(say_as("digits", "120"), "nl") == ("1 2 0", [])
    assert say(say_as("digits", "120"), "de") == ("eins zwei null", [])


def test_text_that_only_mentions_a_tag_is_not_ssml():
    (span,) = parse_ssml("Replace <voice> if a < b &amp; c.", None, pytest.fail)
    assert span.parts == ["Replace <voice> if a < b &amp; c."]


def test_settings_nest_and_a_stop_stays_with_its_word():
    slow = '<prosody rate="50%"><prosody rate="+50%">Run</prosody></prosody>'
    text = f'<voice name="b">{slow}</voice>! Go'
    spans = [each for each in parse_ssml(text, None, pytest.fail) if not each.is_blank]
    assert [("".join(each.parts), each.settings) for each in spans] == [
        ("Run!", VoiceSettings("b", rate=0.75)),
        (" Go", VoiceSettings()),
    ]


def test_what_has_no_effect_is_reported_and_its_text_is_spoken():
    spoken, warnings = say('<speak><audio>Go</audio> <prosody pitch="low">on</prosody></speak>')
    assert spoken == "Go on"
    assert [warning.split(" has")[0] for warning in warnings] == [
        "SSML <audio>",
        "SSML <prosody pitch>",
    ]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ('Go <prosody rate="slow">on', "<prosody> is not closed"),
        ("<break time=1s/>", "values in quotes"),
        ('<break time="soon"/>', "cannot last 'soon'"),
        ('<break time="2"/>', "500ms or 1.5s"),
        ('<break time="61s"/>', "up to 60s"),
        ('<prosody rate="-100%">a</prosody>', "no rate"),
        ('<phoneme alphabet="x-sampa" ph="a">a</phoneme>', "not read"),
        ('<sub alias="">a</sub>', "needs words"),
        ('<sub alias="a"><break/></sub>', "only text"),
        ('<!DOCTYPE speak [<!ENTITY a "b">]><speak>&a;</speak>', "DOCTYPE"),
    ],
)
def test_faults_name_their_cause(written, cause):
    with pytest.raises(MarkupError, match=cause):
        say(written)


HARMLESS = ["<break/>", "<s>a</s>", "<", "&", "&#0;", ".", " oak ", say_as("date", "0")]
WRAPPERS = ["<p>{}</p>", "<s>{}</s>", '<prosody rate="slow">{}</prosody>', "{}"]
WELL_FORMED = st.recursive(
    st.sampled_from(HARMLESS),
    lambda inner: st.builds(str.format, st.sampled_from(WRAPPERS), st.lists(inner).map("".join)),
    max_leaves=8,
)


@given(WELL_FORMED)
def test_well_formed_markup_is_read_whole(markup):
    assert say(f"<break/>{markup}")[0].count("oak") == markup.count("oak")


@given(WELL_FORMED, st.sampled_from(["<p>", "</p>", '<sub alias="b">', "</sub>"]), WELL_FORMED)
def test_an_unpaired_tag_is_refused(before, tag, after):
    with pytest.raises(MarkupError):
        say(f"<break/>{before}{tag}{after}")
