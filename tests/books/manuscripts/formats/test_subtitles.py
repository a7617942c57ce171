import pytest

from books.errors import InvalidRequestError
from tests.support.manuscripts import read

SRT = """1
00:00:01,000 --> 00:00:03,500
<i>The ferry</i> leaves
at {\\an8}noon.

2
00:00:04,000 --> 00:00:06,000
1984

3
00:00:07,000 --> 00:00:08,000

4
00:00:09,000 --> 00:00:10,000
- Fish & chips?
- If 2 < 3.
"""
VTT = """WEBVTT - A film
Language: en

STYLE
::cue { color: red }

opening
00:01.000 --> 00:03.500 align:start
<v.loud Ann>The ferry <00:02.000>leaves
at <c.x>noon</c>.</v>

NOTE Check the year.

00:04.000 --> 00:06.000
1984

00:09.000 --> 00:10.000
<v Ann>Fish &amp; chips?
<v Bo>If 2 &lt; 3.
"""
TEXTS = [["The ferry leaves at noon.", "1984", "Fish & chips? If 2 < 3."]]
FILES = {
    "a.srt": SRT,
    "windows.SRT": SRT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16.srt": SRT.encode("utf-16"),
    "tight.srt": SRT.replace("\n\n", "\n").replace("\n4\n00:00:09", "\n\n4\n00:00:09"),
    "loose.srt": "\n\n" + SRT.replace("\n", " \n\n"),
    "dots.srt": SRT.replace(",", ".").replace(" --> ", "->"),
    "dash.srt": SRT.replace("04,000 -->", "04,000 -").replace("09,000 -->", "09,000 →"),
    "one-line.srt": SRT.replace("06,000\n", "06,000 ").replace("03,500", "03,500 X1:4 Y1:9"),
    "misnamed.txt": SRT,
    "a.vtt": VTT,
}


@pytest.mark.parametrize("name", FILES)
def test_each_cue_is_a_line_without_its_number_times_or_formatting(name):
    assert read(FILES[name], name).texts == TEXTS


def test_webvtt_gives_speakers_a_language_and_comments():
    result = read(VTT, "a.vtt")
    assert [line.speaker for line in result.chapters[0][1]] == ["Ann", None, None]
    assert (result.book.language, result.left_out) == ("en", [("comments", "Check the year.")])


def test_text_that_is_like_a_tag_or_a_cues_name_is_not_lost():
    source = (
        "WEBVTT\n\n0:01.0 --> 0:02.0\nIf a <b or c> d.\n\nStray.\n0:03.0 --> 0:04.0\n9:00 - 5:00"
    )
    result = read(source, "a.vtt")
    assert result.texts == [["If a <b or c> d.", "9:00 - 5:00"]]
    assert result.left_out == [("comments", "Stray.")]


def test_a_file_with_no_cues_is_refused():
    with pytest.raises(InvalidRequestError, match="no cues"):
        read("The ferry leaves at noon.", "a.srt")


def test_a_tag_may_hold_a_no_break_space_or_a_tab():
    cue = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v\u00a0Zoë><lang\ten>Go.</lang>\n"
    ((_, (line,)),) = read(cue, "a.vtt").chapters
    assert (line.speaker, line.text) == ("Zoë", "Go.")
