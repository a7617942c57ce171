import csv
import io

import pytest
from click.testing import CliRunner

from rhapsode.cli.manuscripts import script
from store import tables
from tests.support.commands import ROOT

STORY = ROOT / "examples/the-last-tram.md"
TWO_CHAPTERS = "# One\n\n“Hello,” said Tom. “Hello again.”\n\n# Two\n\n“Goodbye,” said Joe."


@pytest.fixture(autouse=True)
def _kokoro_is_listed(environment):
    environment["RHAPSODE_ENGINES__KOKORO__DEVICES"] = '["cpu"]'


def post(service, content, name="story.md", cast_file=None, **fields):
    files = {"file": (name, content)} | ({"cast_file": ("c.csv", cast_file)} if cast_file else {})
    return service.http.post("/v1/books", files=files, data=fields)


def dry_run(service, *arguments, **fields):
    response = post(service, *arguments, dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def voices(script):
    lines = [line for chapter in script["chapters"] for line in chapter["lines"]]
    return {line["speaker"]: line["voice"] for line in lines if (line["confidence"] or 1) >= 0.85}


@pytest.mark.parametrize("background", [False, True])
def test_a_dialogue_voice_says_the_speech_with_short_pauses_around_a_tag(service, background):
    text = "“Come in,” she said, “and sit.” He sat.\n\nIt was late."
    job = post(service, text, "a.txt", dialogue_voice="high", background=background).json()
    service.finish_everything()
    assert service.job(job["id"])["status"] == "succeeded"
    assert service.job(job["id"])["warnings"] == []
    assert [(s.voice, s.pause_after_ms) for s in service.rows(tables.segments)] == [
        ("high", 100), ("low", 100), ("high", 300), ("low", 700), ("low", 0),
    ]  # fmt: skip
    manners = [each.manner for each in service.rows(tables.segments)]
    assert [[side for side in ("start", "end") if f"trims_{side}" in m] for m in manners] == [
        ["end"], ["start", "end"], ["start"], [], [],
    ]  # fmt: skip


def test_a_file_for_each_row_holds_all_of_that_row(service):
    table = 'id,text\nfirst,"“Go,” he said."\nsecond,Fine.'
    job = post(service, table, "a.csv", dialogue_voice="high", per_row=True).json()
    service.finish_everything()
    assert {"first.wav", "second.wav"} == {n for n in service.files(job["id"]) if ".wav" in n}


def test_a_full_cast_suits_the_genders_and_a_person_can_overrule_it(service):
    script = dry_run(service, STORY.read_bytes(), full_cast=True, model="kokoro")
    chosen = voices(script)
    assert len(set(chosen.values())) == len(chosen) == 5
    assert [chosen[name][1] for name in ("Nora", "Mrs. Pemberton", "Felix")] == ["f", "f", "m"]

    cast_file = (
        "speaker,aliases,voice\nNarrator,,bm_george\nDriver,Mr. Okafor,am_onyx\nNora,,af_sky"
    )
    script = dry_run(service, STORY.read_bytes(), cast_file=cast_file, cast="nora=bf_lily")
    chosen = voices(script)
    assert [chosen[n] for n in ("Narrator", "Driver", "Nora")] == [
        "bm_george",
        "am_onyx",
        "bf_lily",
    ]


def test_a_misspelt_name_in_the_cast_file_is_pointed_out(service):
    script = dry_run(service, TWO_CHAPTERS, cast_file="speaker\nTom\nJoee", model="kokoro")
    assert "'Joee', who have no line" in script["warnings"][0]


def test_a_chapter_rendered_alone_has_the_voices_that_it_has_in_the_book(service):
    whole = voices(dry_run(service, TWO_CHAPTERS, full_cast=True, model="kokoro"))
    part = voices(dry_run(service, TWO_CHAPTERS, full_cast=True, model="kokoro", chapters="2"))
    assert part["Joe"] == whole["Joe"] != whole["Tom"]


def test_doubtful_lines_get_the_neutral_voice_and_are_a_reason_for_attention(service):
    job = post(
        service, "“Who is there?”", "a.txt", full_cast=True, voice="low", dialogue_voice="high"
    )
    assert [each["code"] for each in job.json()["attention"]] == ["doubtful_speaker"]
    assert [each.voice for each in service.rows(tables.segments)] == ["high"]


@pytest.mark.parametrize(
    ("param", "value"), [("dialogue_voice", "nobody"), ("cast_file", "speaker,voice\nTom,nobody")]
)
def test_an_unknown_voice_is_one_error_that_names_its_option(service, param, value):
    error = post(service, TWO_CHAPTERS, **{param: value}).json()["error"]
    assert error["param"] == param
    assert "There is no voice 'nobody'" in error["message"]


def test_a_script_and_its_cast_are_edited_and_rendered(service, tmp_path, monkeypatch):
    def write(*arguments):
        arguments = [STORY, "--speakers", "--model", "kokoro", "-o", output, *arguments]
        result = CliRunner().invoke(script, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result.output

    monkeypatch.setenv("RHAPSODE_HOME", str(tmp_path / "home"))
    output, cast = tmp_path / "out.csv", tmp_path / "out.cast.csv"
    write()
    table = output.read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(table)))
    assert "".join(row["text"] for row in rows) == "".join(STORY.read_text()[2:].split("\n"))
    direct = dry_run(service, STORY.read_bytes(), full_cast=True, model="kokoro")
    again = dry_run(service, table, "out.csv", cast_file=cast.read_bytes())
    assert again["chapters"] == direct["chapters"]

    edited = table.replace(",Nora,", ",Felix,", 1)
    line = dry_run(service, edited, "out.csv", cast_file=cast.read_bytes())["chapters"][0]["lines"][
        2
    ]
    assert (line["voice"], line["confidence"]) == (voices(direct)["Felix"], None)

    cast.write_text("speaker,aliases\nThe girl,Nora\n")
    assert "Left" in write()
    write("--cast-file", cast)
    assert "The girl" in output.read_text()
    assert cast.read_text() == "speaker,aliases\nThe girl,Nora\n"
