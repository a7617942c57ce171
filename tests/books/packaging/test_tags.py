"""A book's details and its disclosure, read with ffprobe as Audiobookshelf reads them."""

import pytest

from tests.support import ffmpeg
from tests.support.clips import babble, wav_of
from tests.support.decoding import decode
from tests.support.manuscripts import epub

STOCK = "AI narration: AI Voice. Synthetic speech, made with Rhapsode."
OPTIONS = {
    "subtitle": "A Tale; of = Zoë",
    "series": "Marsh 李",
    "series_number": "2.5",
    "publisher": "Heron & Co.",
    "isbn": "978-0-306-40615-7",
    "date": "1 March 2024",
    "description": "It rains. " * 399 + "It stops.",
    "copyright": "© 2024 Ida Finch",
    "language": "en",
}
TAGS = OPTIONS | {"isbn": "9780306406157", "date": "2024-03-01", "comment": STOCK}
TAGS["series-part"] = TAGS.pop("series_number")


def tags_of(files):
    probed = ffmpeg.probe(next(iter(files.values())))
    tags = probed["format"].get("tags") or probed["streams"][0]["tags"]
    return {name.lower(): value for name, value in tags.items()}


@pytest.mark.parametrize("name", ["mp3", "m4b", "flac", "opus", "wav"])
def test_every_detail_reaches_the_tags(render, name):
    _, files = render("text\nRain fell.\n", format=name, **OPTIONS)
    expected = dict(TAGS)
    if name not in ("mp3", "m4b"):
        expected["comment"] = f"{expected.pop('description')}\n\n{STOCK}"
    if name == "wav":
        expected = {n: expected[n] for n in ("isbn", "date", "language", "copyright", "comment")}
    assert tags_of(files).items() >= expected.items()


@pytest.mark.parametrize("background", [False, True])
def test_an_option_replaces_the_manuscripts_own_detail(render, service, background):
    own = "<dc:title>Fen</dc:title><dc:publisher>Old</dc:publisher><dc:date>1999</dc:date>"
    book = epub({"a.xhtml": "<p>Rain fell.</p>"}, metadata=own)
    job, files = render(book, "a.epub", format="mp3", publisher="New", background=background)
    expected = {"publisher": "New", "date": "1999"}
    assert tags_of(files).items() >= expected.items()
    assert service.http.get(f"/v1/books/{job['id']}").json().items() >= expected.items()


def test_a_wrong_detail_is_refused_by_name(service):
    for name, value in (("isbn", "123"), ("date", "01/02/2024"), ("description", "x" * 4001)):
        assert service.post_book("text\nGo.\n", **{name: value}).json()["error"]["param"] == name


@pytest.mark.usefixtures("whisper")
def test_only_a_clone_with_a_record_of_consent_is_called_authorized(service):
    clip = ("ann.wav", wav_of(babble(1.2)))
    service.http.post(
        "/v1/audio/voices",
        data={"name": "Ann", "consent": "In writing"},
        files={"audio_sample": clip},
    ).raise_for_status()
    files = {"file": ("b.csv", "text\nGo.\n"), "ref_audio": clip}
    job_ids = [
        service.book("text\nGo.\n", voice="Ann"),
        service.http.post("/v1/books", files=files).json()["id"],
        service.say("Go."),
    ]
    service.finish_everything()
    cloned = "Synthetic speech in a cloned voice, made with Rhapsode."
    assert [decode(*service.files(each).values()).tags.get("comment") for each in job_ids] == [
        f"AI narration: Authorized Voice Replica. {cloned}",
        f"AI narration: AI Voice. {cloned}",
        None,
    ]
