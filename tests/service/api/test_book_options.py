"""A book's options over HTTP, in the client and at the command line."""

import pytest
from click.testing import CliRunner

from rhapsode.cli.manuscripts import named_clips, script
from store import tables
from tests.support.clips import babble, wav_of
from tests.support.manuscripts import epub

NOVEL = epub(
    {
        "a.xhtml": '<h2>Frost</h2><p>The oak<a epub:type="noteref">7</a> fell.</p><hr/><p>=Ow.</p>',
        "b.xhtml": "<p>It dripped.</p>",
        "c.xhtml": "<p>It poured.</p>",
    },
    [("Frost", "a.xhtml"), ("Thaw", "b.xhtml"), ("Thaw", "c.xhtml")],
    items='<item id="c" href="c.png" media-type="image/png" properties="cover-image"/>',
    files={"OPS/c.png": b"picture"},
)


def script_of(service, content, name="book.epub", **fields):
    response = service.post_book(content, name, dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def names_of(service, job_id):
    service.finish_everything()
    return [output["name"] for output in service.job(job_id)["outputs"]]


def test_a_job_keeps_its_books_title_author_cover_and_omissions(service):
    job_id = service.book(NOVEL, name="upload", author="Ida Finch")
    details = {
        "title": "The Marsh",
        "author": "Ida Finch",
        "narrator": None,
        "language": None,
        "cover_media_type": "image/png",
        "left_out": [
            {"kind": "note-markers", "text": "7", "row": 3},
            {"kind": "symbols", "text": "* * *", "row": 4},
        ],
    }
    assert service.http.get(f"/v1/books/{job_id}").json().items() >= details.items()
    assert script_of(service, NOVEL, author="Ida Finch").items() >= details.items()
    assert service.http.get(f"/v1/books/{job_id}/cover").content == b"picture"
    assert service.job(job_id)["title"] == "The Marsh"
    bare = service.book("text\nGo.\n")
    assert service.http.get(f"/v1/books/{bare}/cover").status_code == 404
    assert service.http.get("/v1/books/job_0").status_code == 404


def test_picked_chapters_keep_their_numbers_and_a_heading_is_said_once(service, tone):
    job_id = service.book(NOVEL, name="a.epub", chapters="1, 3-", speak_titles=True)
    assert names_of(service, job_id) == ["01-frost.wav", "03-thaw-3.wav"]
    assert (tone.spoken.count("Frost"), "It dripped." in tone.spoken) == (1, False)
    assert any(text.startswith("Thaw") for text in tone.spoken)


def test_options_that_cannot_be_met_are_refused_by_name(service):
    for fields in (
        {"chapters": "3-4"},
        {"chapters": "2-1"},
        {"keep": "all"},
        {"column": "txet=A"},
        {"column": ["text=A", "text=B"]},
        {"encoding": "zlib"},
        {"speak_titles": True, "per_row": True},
    ):
        response = service.post_book("chapter,text\nA,A.\nB,B.\nC,C.\n", **fields)
        assert (response.status_code, response.json()["error"]["param"]) == (
            400,
            next(iter(fields)),
        )
    assert service.rows(tables.jobs) == []


def test_each_row_gets_a_file_with_a_safe_name_of_its_own(service):
    ids = ["Intro_1", "intro_1", "", "../../etc/x", "wavs/LJ01.wav", "CON", "-rf ?", "雨" * 99]
    book = "id,Body\n" + "".join(f"{each},Go.\n" for each in ids)
    job_id = service.book(book, per_row=True, column="text=Body")
    stems = ["Intro_1", "intro_1-row-3", "00004", "etc-x", "LJ01", "_CON", "rf", "雨" * 40]
    assert names_of(service, job_id) == [f"{stem}.wav" for stem in stems]
    [warning] = service.job(job_id)["warnings"]
    assert warning.startswith("Row 3: an id that is taken")


def post_with_clips(service, book, clips):
    files = [("file", ("book.csv", book)), *(("clips", clip) for clip in clips.items())]
    return service.http.post("/v1/books", files=files)


@pytest.mark.usefixtures("use_mimic")
def test_rows_speak_in_the_voices_of_their_own_clips(service):
    book = "ref_audio,ref_text,text\nv/ann.wav,Hi.,A.\nbo b.wav,Hi.,B.\n,,C.\nv/ann.wav,Hi.,D.\n"
    clips = {"ann.wav": wav_of(babble(4)), "bo%20b.wav": wav_of(babble(5))}
    job_id = post_with_clips(service, book, clips).json()["id"]
    assert names_of(service, job_id) == ["01-book.wav"]
    ann, bob, stock, again = service.rows(tables.segments)
    assert [each.voice for each in (ann, bob, stock)] == ["v/ann.wav", "bo b.wav", "low"]
    assert ann.reference_key == again.reference_key != bob.reference_key


@pytest.mark.usefixtures("use_mimic")
def test_the_service_opens_no_path_and_gives_no_row_anothers_clip(service, tmp_path):
    clip = wav_of(babble(4))
    (tmp_path / "here.wav").write_bytes(clip)
    names = [tmp_path / "here.wav", f"file://{tmp_path}/here.wav", "a/1.wav", "b/1.wav", "junk.wav"]
    book = "ref_audio,text\n" + "".join(f"{name},Go.\n" for name in names)
    error = post_with_clips(service, book, {"1.wav": clip, "junk.wav": b"junk"}).json()["error"]
    assert [(each["row"], each["column"]) for each in error["errors"]] == [
        (row, "ref_audio") for row in (2, 3, 5, 6)
    ]


def test_the_command_line_sends_only_the_audio_files_that_rows_name(tmp_path):
    (tmp_path / "v").mkdir()
    for name in ("v/a.wav", "v/b.wav", "private.key"):
        (tmp_path / name).touch()
    (tmp_path / "link.wav").symlink_to(tmp_path / "private.key")
    names = ["v\\a.wav", "private.key", "link.wav", "gone.wav", "data:" + "A" * 5000]
    (tmp_path / "b.csv").write_text("text,ref_audio\n" + "".join(f"Go.,{n}\n" for n in names))
    options = dict.fromkeys(["sheet", "encoding", "chapters", "keep"]) | {"column": {}}
    assert named_clips(tmp_path / "b.csv", options) == {"v\\a.wav": tmp_path / "v/a.wav"}


def test_a_books_script_is_a_csv_that_gives_the_same_script(service, tmp_path):
    book, csv = tmp_path / "book.epub", tmp_path / "new" / "book.csv"
    book.write_bytes(NOVEL)
    result = CliRunner().invoke(script, [str(book), "-o", str(csv)])
    assert result.exit_code == 0, result.output
    assert "Left out: note-markers" in result.stderr
    assert "Frost,,'=Ow.," in csv.read_text()
    again = script_of(service, csv.read_bytes(), "book.csv")
    assert again["chapters"] == script_of(service, NOVEL)["chapters"]


def test_a_faulty_book_leaves_an_earlier_script_alone(tmp_path):
    book, csv = tmp_path / "book.tsv", tmp_path / "book.csv"
    book.write_text("text\tpause\nGo.\tsoon\n")
    csv.write_text("My edits")
    result = CliRunner().invoke(script, [str(book), "-o", str(csv)])
    assert (result.exit_code, csv.read_text()) == (1, "My edits")
    assert "row 2, column pause" in result.stderr
    assert sorted(tmp_path.iterdir()) == [csv, book]
