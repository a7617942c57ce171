import io

import pytest

from books.manuscripts.reader import ReadOptions, read_manuscript
from books.speakers.lines import in_memory, split_speech
from models.text.script import Diagnostics


def parts(content, name="play.txt"):
    diagnostics = Diagnostics()
    with read_manuscript(io.BytesIO(content.encode()), name, ReadOptions(), diagnostics) as read:
        chapters = split_speech(in_memory(read), "en", diagnostics)
    return [(line.speaker, line.text.strip()) for each in chapters for line in each.lines]


@pytest.mark.parametrize("cue", ["{upper}: ", "{upper}. ", "{name}: ", "{upper}.\n", "{name}. "])
def test_a_name_before_a_speech_is_its_speaker(cue):
    maud, tom = (cue.format(name=name, upper=name.upper()) for name in ("Mrs. Lee", "Tom"))
    play = [
        "[A kitchen. Enter Tom.]",
        f"{maud}Did you lock the gate?",
        f"{tom}[Yawning.] Yes, aunt. I said “locked”.",
        f"{maud}Both bolts (top and bottom)? (She rises.)",
        "I shall look myself.",
        f"{tom}No. I will go.",
        "Exit Tom.",
    ]
    assert parts("\n\n".join(play)) == [
        ("Narrator", "[A kitchen. Enter Tom.]"),
        ("Mrs. Lee", "Did you lock the gate?"),
        ("Narrator", "[Yawning.]"),
        ("Tom", "Yes, aunt. I said “locked”."),
        ("Mrs. Lee", "Both bolts (top and bottom)?"),
        ("Narrator", "(She rises.)"),
        ("Mrs. Lee", "I shall look myself."),
        ("Tom", "No. I will go."),
        ("Narrator", "Exit Tom."),
    ]


def test_prose_that_begins_with_short_sentences_is_no_play():
    prose = ["Yes. It was late.", "No. It was early.", "Yes. He said yes and no.", "No. Never."]
    assert parts("\n\n".join(prose)) == [("Narrator", text) for text in prose]


@pytest.mark.parametrize(
    "speech",
    [
        '<table><tr><td epub:type="z3998:persona">{}</td><td>{}</td></tr></table>',
        '<p><b class="persona">{}</b>: {}</p>',
        '<div><p class="persona">{}.</p><p>{}</p></div>',
    ],
)
def test_markup_gives_the_speakers_and_directions(speech):
    direction = '<i epub:type="z3998:stage-direction">To <b class="persona">Maud</b>.</i>'
    page = speech.format("Maud", "Is it locked?") + speech.format("Tom", f"({direction}) It is.")
    page += '<p><b class="persona">Tom</b> is her nephew.</p>'
    assert parts(page, "play.html") == [
        ("Maud", "Is it locked?"),
        ("Narrator", "To Maud."),
        ("Tom", "It is."),
        ("Narrator", "Tom is her nephew."),
    ]
