"""Tags, subtitles, mastering and the M4B, judged by the system's FFmpeg."""

import json
import re
from io import BytesIO
from zipfile import ZipFile

import av
import pytest
from PIL import Image

from models.audio import encoding
from store import tables
from store.jobs.timings import places_in
from tasks.maintenance.garbage_collection import collect_garbage
from tasks.stages import bind
from tests.support import ffmpeg
from tests.support.chant import with_chant
from tests.support.decoding import decode
from tests.support.manuscripts import epub
from tests.support.servers import program

AWKWARD = "Zoë's Map; 1/2 = #1"
CREDITS = {"title": AWKWARD, "author": "Åsa \\ 李", "narrator": 'Ida "Wren" Finch'}
BOOK = (
    "chapter,text,voice\n"
    f"{AWKWARD},Rain fell on the SHOUT marsh.,high\n"
    ",It rose.,low\n"
    "Two,The river ran.,low\n"
    "Three,Then all was still.,high\n"
)
on_every_backend = pytest.mark.parametrize("backend", ["embedded", "servers"], indirect=True)


@pytest.fixture
def environment(environment):
    return with_chant(environment)


@pytest.fixture
def render(service, tmp_path):
    program("ffmpeg")

    def render(content=BOOK, name="book.csv", cover=None, **fields):
        files = {"file": (name, content)} | ({"cover": ("cover", cover)} if cover else {})
        response = service.http.post("/v1/books", files=files, data=fields)
        assert response.status_code == 202, response.text
        service.finish_everything()
        return saved(service, response.json()["id"], tmp_path)

    return render


@pytest.fixture
def encodings(monkeypatch):
    made = []

    class Counted(encoding._Encoder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            made.append(self)

    monkeypatch.setattr(encoding, "_Encoder", Counted)
    return made


def saved(service, job_id, folder):
    (folder := folder / job_id).mkdir(exist_ok=True)
    for name, content in service.files(job_id).items():
        (folder / name).write_bytes(content)
    job = service.job(job_id)
    return job, [folder / output["name"] for output in job["outputs"]]


def picture(kind):
    Image.new("RGB", (40, 60), "teal").save(file := BytesIO(), kind)
    return file.getvalue()


def cues_in(path):
    with av.open(path) as file:
        return [
            (
                float(p.pts * p.time_base),
                float((p.pts + p.duration) * p.time_base),
                bytes(p).decode(),
            )
            for p in file.demux()
            if p.size
        ]


@pytest.mark.parametrize("name", ["wav", "flac", "mp3", "opus"])
def test_chapters_are_tagged_with_whatever_their_names_hold(render, name):
    _, files = render(format=name, **CREDITS)
    assert files[0].name == f"01-zoë-s-map-1-2-1.{name}"
    tags = {key.lower(): value for key, value in decode(files[1].read_bytes()).tags.items()}
    expected = {"title": "Two", "album": AWKWARD, "artist": CREDITS["author"], "track": "2"}
    expected |= {} if name == "wav" else {"composer": CREDITS["narrator"]}
    assert expected.items() <= tags.items()


@pytest.mark.parametrize(
    "fields", [{"master": "acx"}, {"format": "m4b", "master": "podcast"}], ids=["mp3", "m4b"]
)
def test_an_edit_masters_and_encodes_only_its_chapter(render, encodings, tone, fields):
    render(**fields, subtitles=True)
    encodings.clear()
    job, files = render(BOOK.replace("ran", "froze over"), "a-copy.csv", **fields, subtitles=True)
    assert (job["status"], len(encodings), tone.spoken[4:]) == (
        "succeeded",
        1,
        ["The river froze over."],
    )
    assert all(output["limits"] for output in job["outputs"] if "audio" in output["media_type"])
    assert any(
        "The river froze over." in file.read_text() for file in files if file.suffix == ".srt"
    )
    render(**fields)
    assert len(encodings) == 1


def test_acx_files_meet_every_limit_by_anothers_measure(render):
    job, files = render(master="acx")
    assert job["warnings"] == []
    for output, file in list(zip(job["outputs"], files, strict=True))[:2]:
        (stream,) = ffmpeg.probe(file)["streams"]
        shape = [stream[key] for key in ("codec_name", "sample_rate", "bit_rate", "channels")]
        assert shape == ["mp3", "44100", "192000", 1]
        heard = ffmpeg.sounds(file, also="astats")
        start = ffmpeg.listen(file, "atrim=0.2:0.7,astats")
        theirs = {
            "rms": ffmpeg.last_figure(heard.report, "RMS level dB"),
            "peak": ffmpeg.last_figure(heard.report, "Peak level dB"),
            "room_tone_at_start": heard.spans[0][0],
            "room_tone_at_end": heard.seconds - heard.spans[-1][1],
        }
        assert -23 < theirs["rms"] < -18
        assert theirs["peak"] < -3
        assert -80 < ffmpeg.last_figure(start, "RMS level dB") < -60
        assert theirs["room_tone_at_start"] == pytest.approx(1, abs=0.03)
        assert 1 < theirs["room_tone_at_end"] < 5
        ours = {limit["name"]: limit["measured"] for limit in output["limits"] if limit["passed"]}
        assert len(ours) == 8
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=0.06)


@pytest.mark.parametrize("name", ["wav", "opus"])
def test_a_podcast_meets_its_loudness_and_true_peak(render, name):
    job, files = render(master="podcast", format=name, chapters="1")
    report = ffmpeg.listen(files[0], "ebur128=peak=true")
    theirs = [ffmpeg.last_figure(report, label) for label in ("I", "Peak")]
    assert -17 <= theirs[0] <= -15
    assert theirs[1] <= -1
    limits = job["outputs"][0]["limits"]
    assert [limit["measured"] for limit in limits] == pytest.approx(theirs, abs=0.2)
    assert all(limit["passed"] for limit in limits)


def test_a_limit_that_is_missed_is_a_warning_even_from_the_cache(render):
    for _ in range(2):
        job, _ = render(
            "chapter,text,pause\nOne,The rain fell.,\nTwo,It rose all day and all night.,7\n",
            master="acx",
        )
        assert job["status"] == "succeeded"
        (warning,) = job["warnings"]
        assert re.fullmatch(
            r"02-two.mp3 misses the technical limits: "
            r"room tone at end is 7\.\d+ s, and should be from 1 to 5\.",
            warning,
        )
    job, _ = render("text\nThe rain fell.\n", master="acx", format="flac")
    (warning,) = job["warnings"]
    assert "ACX asks for MP3" in warning
    missed = [limit["name"] for limit in job["outputs"][0]["limits"] if not limit["passed"]]
    assert missed == ["mp3_bit_rate"]


def test_subtitles_have_the_authors_words_when_they_are_heard(render, service):
    book = 'text,voice,pause\n,,0.5\n"Tom & <Jo> ran, far.",high,\nIt rose.,low,0.5\n'
    job, (audio, timings, srt, vtt) = render(book, subtitles=True, format="mp3")
    heard = ffmpeg.sounds(audio).spans
    for cues in (cues_in(srt), cues_in(vtt)):
        assert [cue[:2] for cue in cues] == [pytest.approx(span, abs=0.02) for span in heard]
    assert cues_in(vtt)[0][2] == "Tom &amp; &lt;Jo&gt; ran, far."
    assert cues_in(srt)[0][2] == "Tom & <\u2060Jo> ran, far."
    first, second = json.loads(timings.read_text())["segments"]
    assert (first["row"], first["text"], second["words"]) == (3, "Tom & <Jo> ran, far.", None)
    assert [word["text"] for word in first["words"]] == first["text"].split()
    last_word = ffmpeg.sounds(audio, 0.02).spans[-3]
    assert [first["words"][-1][edge] for edge in ("start_seconds", "end_seconds")] == pytest.approx(
        last_word, abs=0.02
    )
    url = f"/v1/jobs/{job['id']}"
    assert service.http.get(f"{url}/audio").content == audio.read_bytes()
    assert len(ZipFile(BytesIO(service.http.get(f"{url}/zip").content)).namelist()) == 6


@on_every_backend
def test_an_m4b_has_its_chapters_where_they_are_heard(render, service):
    cover = picture("JPEG")
    job, (book, _, srt, _) = render(format="m4b", subtitles=True, cover=cover, **CREDITS)
    assert (book.name, job["warnings"]) == ("zoë-s-map-1-2-1.m4b", [])
    probed, heard = ffmpeg.probe(book), ffmpeg.sounds(book)
    tags = probed["format"]["tags"]
    assert [tags["title"], tags["artist"], tags["composer"]] == list(CREDITS.values())
    assert [each["tags"]["title"] for each in probed["chapters"]] == [AWKWARD, "Two", "Three"]
    openings = [heard.spans[index][0] - 0.25 for index in (0, 2, 3)]
    starts = [float(each["start_time"]) for each in probed["chapters"]]
    assert starts == pytest.approx(openings, abs=0.015)
    assert [cue[:2] for cue in cues_in(srt)] == [pytest.approx(s, abs=0.02) for s in heard.spans]
    assert heard.seconds == pytest.approx(job["outputs"][0]["seconds"], abs=0.002)
    (place,) = places_in(service.db, job["id"], 2).values()
    assert (place.file, place.start_seconds) == (book.name, pytest.approx(starts[2] + 0.25, 0.001))
    content = book.read_bytes()
    assert content.index(b"moov") < content.index(cover) < content.index(b"mdat")
    assert [each["disposition"]["attached_pic"] for each in probed["streams"]].count(1) == 1
    assert book.name in service.http.get(f"/admin/jobs/{job['id']}").text


def test_a_reviewers_correction_reaches_the_m4b_and_its_report(
    render, service, encodings, tmp_path
):
    before, _ = render(format="m4b", subtitles=True)
    url, choice = f"/v1/jobs/{before['id']}", {"row": 4, "text": "The river ran far away."}
    assert service.http.post(f"{url}/review", json={"action": "correct", **choice}).is_success
    assert [name[-4:] for name in service.files(before["id"])] == [".m4a", ".m4a"]
    service.finish_everything()
    _, (book, _, srt, _) = saved(service, before["id"], tmp_path)
    start, end, text = cues_in(srt)[2]
    assert (len(encodings), round(end - start, 1), text) == (4, 1.2, "The river ran.")
    last = service.http.get(f"{url}/report").json()["rows"][-1]
    heard = pytest.approx(ffmpeg.sounds(book).spans[-1][0], abs=0.02)
    assert (last["file"], last["start_seconds"]) == (book.name, heard)


def test_a_cover_is_converted_refused_or_left_out_with_a_warning(render, service):
    _, (book,) = render(format="m4b", cover=picture("WEBP"), chapters="2")
    shown = [(s["codec_name"], s.get("width")) for s in ffmpeg.probe(book)["streams"]]
    assert (book.name, ("png", 40) in shown) == ("book-002.m4b", True)
    for bad in (b"<svg/>", picture("PNG")[:60], b"\xff\xd8\xff"):
        response = service.http.post("/v1/books", files={"file": BOOK, "cover": ("c.png", bad)})
        assert (response.status_code, response.json()["error"]["param"]) == (400, "cover")
    item = '<item id="c" href="c.svg" media-type="image/svg+xml" properties="cover-image"/>'
    drawn = epub({"a.xhtml": "<p>Rain fell.</p>"}, items=item, files={"OPS/c.svg": "<svg/>"})
    job, _ = render(drawn, "drawn.epub", format="m4b")
    assert job["status"] == "succeeded"
    assert any("no cover" in warning for warning in job["warnings"])


def test_binding_waits_on_the_slow_lane_fails_alone_and_retries_alone(
    service, encodings, monkeypatch
):
    job_id = service.book(BOOK, format="m4b")
    service.worker("cpu").work()
    job = service.job(job_id)
    assert (job["status"], job["stage"], len(job["outputs"])) == ("running", "assembling", 3)
    with monkeypatch.context() as patch:
        patch.setattr(bind, "bind", lambda *_: 1 / 0)
        service.finish_everything()
    job = service.job(job_id)
    assert (job["status"], job["outputs"][1]["name"]) == ("failed", "02-two.m4a")
    service.http.post(f"/v1/jobs/{job_id}/retry")
    service.finish_everything()
    assert (list(service.files(job_id)), len(encodings)) == (["book.m4b"], 3)


def test_a_book_with_a_failed_row_is_not_bound(environment, request, tone):
    environment["RHAPSODE_ENGINES__TONE"] = environment["RHAPSODE_ENGINES__TONE"].replace(
        "chant:ChantEntry", "tone:ToneEntry"
    )
    service = request.getfixturevalue("service")
    job_id = service.book(BOOK.replace("river", "MUTE"), format="m4b")
    service.finish_everything()
    job = service.job(job_id)
    assert ([fault["row"] for fault in job["error"]["errors"]], len(job["outputs"])) == ([4], 2)
    tone.mend()
    service.http.post(f"/v1/jobs/{job_id}/retry")
    service.finish_everything()
    assert list(service.files(job_id)) == ["book.m4b"]


def test_a_chapter_that_is_damaged_before_binding_is_made_again(render, service):
    _, (sound,) = render(format="m4b", title="A")
    job_id = service.book(BOOK, format="m4b", title="B")
    service.worker("cpu").work()
    chapter = next(row for row in service.rows(tables.outputs) if row.blob.endswith(".m4a"))
    service.backends.blobs.put(chapter.blob, BytesIO(bytes(chapter.size)))
    for _ in range(2):
        service.finish_everything()
    audio = service.files(job_id)["b.m4b"].partition(b"mdat")[2]
    assert audio == sound.read_bytes().partition(b"mdat")[2]


def test_gc_keeps_what_a_job_names_and_removes_the_rest(render, service):
    old, _ = render(format="m4b", subtitles=True)
    new, _ = render(BOOK.replace("ran", "froze over"), format="m4b", subtitles=True)
    files = service.files(new["id"])
    service.http.delete(f"/v1/jobs/{old['id']}")
    assert collect_garbage(service.backends).outputs == 5  # A chapter, the book, its subtitles.
    assert service.files(new["id"]) == files
    service.http.delete(f"/v1/jobs/{new['id']}")
    collect_garbage(service.backends)
    assert list(service.backends.blobs.list_under("outputs")) == []


@pytest.mark.parametrize(
    ("fields", "param"),
    [({"format": "m4b", "per_row": True}, "format"), ({"master": "loud"}, "master")],
)
def test_what_cannot_be_delivered_is_refused(service, fields, param):
    assert service.post_book(BOOK, **fields).json()["error"]["param"] == param


def test_a_dry_run_tells_what_players_may_trip_on(service):
    def warnings(rows, name):
        book = "chapter,text,pause\n" + "".join(f"{title},Rain.,60\n" for title in rows)
        return " ".join(service.post_book(book, format=name, dry_run=True).json()["warnings"])

    assert "RF64" in warnings(["One"] * 850, "wav")
    assert re.search("wrong length.*over 255 chapters", warnings(range(850), "m4b"))
    assert warnings(range(255), "m4b") == ""
