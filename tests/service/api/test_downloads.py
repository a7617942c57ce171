"""A ZIP or a report is one snapshot of its job, and can be resumed."""

import json
from contextlib import suppress
from io import BytesIO
from zipfile import ZipFile

import pytest

from books import report
from store.jobs import status

BOOK = "chapter,text\n" + "".join(f"{name},Here is {name}.\n" for name in "ABCDEF")
on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)


@pytest.fixture
def url(service, monkeypatch):
    monkeypatch.setattr("store.proofing.results.SEGMENTS_PER_PAGE", 2)
    service.become("local", is_admin=True)
    job_id = service.book(BOOK, subtitles="true")
    service.finish_everything()
    return f"/v1/jobs/{job_id}"


def correct(service, url):
    body = {"action": "correct", "row": 7, "text": "Something else."}
    service.http.post(f"{url}/review", json=body).raise_for_status()


def correct_and_finish(service, url):
    correct(service, url)
    service.finish_everything()


def delete(service, url):
    service.http.delete(url).raise_for_status()


def interrupt(monkeypatch, holder, name, action):
    """Run the action once, just before the next call of this function."""
    original = getattr(holder, name)

    def interrupted(*arguments):
        monkeypatch.setattr(holder, name, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(holder, name, interrupted)


@on_every_database
@pytest.mark.parametrize("change", [correct_and_finish, delete])
@pytest.mark.parametrize("path", ["zip", "report", "report.csv"])
def test_a_change_while_the_report_is_read_does_not_reach_it(
    service, url, monkeypatch, path, change
):
    before = service.http.get(f"{url}/{path}").content
    interrupt(monkeypatch, report, "places_in", lambda: change(service, url))
    assert service.http.get(f"{url}/{path}").content == before
    assert service.http.get(f"{url}/{path}").content != before


@pytest.mark.parametrize("change", [correct_and_finish, delete])
@pytest.mark.parametrize("root", ["/v1", "/admin"])
def test_a_change_while_the_audio_is_sent_does_not_reach_the_zip(
    service, url, monkeypatch, root, change
):
    before = service.http.get(f"{url}/zip").content
    interrupt(monkeypatch, service.backends.blobs, "read", lambda: change(service, url))
    assert service.http.get(f"{url}/zip".replace("/v1", root)).content == before


def test_a_zip_whose_files_are_collected_meanwhile_is_cut_short(service, url, monkeypatch):
    blobs, received = service.backends.blobs, []

    def delete_and_collect():
        delete(service, url)
        for name, _ in list(blobs.list_under("outputs")):
            blobs.delete(name)

    interrupt(monkeypatch, blobs, "read", delete_and_collect)
    with suppress(RuntimeError):  # This is how the test's client sees a connection that is cut.
        received.append(service.http.get(f"{url}/zip"))
    assert received == []


@on_every_database
def test_a_poll_never_shows_success_beside_a_partial_list_of_files(service, url, monkeypatch):
    before = service.http.get(url).json()
    interrupt(monkeypatch, status, "select_outputs", lambda: correct(service, url))
    assert service.http.get(url).json() == before


@pytest.mark.parametrize("backend", ["embedded", "s3"], indirect=True)
def test_a_zip_is_resumed_from_any_byte(service, url):
    whole = service.http.get(f"{url}/zip")
    size, etag = len(whole.content), whole.headers["ETag"]
    for response in (whole, service.http.head(f"{url}/zip")):
        assert (response.headers["Content-Length"], response.headers["ETag"]) == (str(size), etag)
    for start in (1, 40, size // 2, size - 2100, size - 1):
        headers = {"Range": f"bytes={start}-", "If-Range": etag}
        rest = service.http.get(f"{url}/zip", headers=headers)
        assert (rest.status_code, rest.content) == (206, whole.content[start:])
    with ZipFile(BytesIO(whole.content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    tables = {n: service.http.get(f"{url}/{n}").content for n in ("metadata.csv", "report.csv")}
    assert files == service.files(url.rpartition("/")[2]) | tables


@pytest.mark.parametrize("action", ["correct", "accept"])
def test_a_zip_that_has_changed_is_sent_whole(service, url, action):
    headers = {"Range": "bytes=100-", "If-Range": service.http.get(f"{url}/zip").headers["ETag"]}
    body = {"action": action, "row": 7, "text": "Other." if action == "correct" else None}
    service.http.post(f"{url}/review", json=body).raise_for_status()
    service.finish_everything()
    response = service.http.get(f"{url}/zip", headers=headers)
    assert response.status_code == 200
    assert ZipFile(BytesIO(response.content)).testzip() is None


def test_a_report_has_a_length_so_that_a_cut_is_noticed(service, url):
    response = service.http.get(f"{url}/report")
    assert response.headers["Content-Length"] == str(len(response.content))
    assert len(json.loads(response.content)["rows"]) == 6
