import pytest

from rhapsode import RhapsodeError
from rhapsode.cli import downloads
from rhapsode.cli.downloads import download_report, follow, in_folder
from rhapsode.connection import Connection
from store import tables
from tests.support.projects import Edited

BOOK = "chapter,text\n" + "".join(f"{name},Here is {name}.\n" for name in "ABCD")


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(downloads, "POLL_SECONDS", 0)


def correct(service, job_id):
    body = {"action": "correct", "row": 2, "text": "Something else."}
    service.http.post(f"/v1/jobs/{job_id}/review", json=body).raise_for_status()


def saved_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def stepping(service, job_id, after=lambda _request: None):
    """Each poll of the job moves it on by one claim."""
    worker = service.worker()

    def step(request, response):
        if request.url.path.endswith(job_id) and (claim := service.claim(1)):
            worker._run(claim)
        after(request)
        return response

    return step


def test_a_file_is_listed_once_as_it_finishes_and_once_at_the_end(
    client_through, service, tmp_path, monkeypatch
):
    job_id, listed = service.book(BOOK), []
    monkeypatch.setattr(service.backends.blobs, "link", lambda _blob, name, _: listed.append(name))
    client = client_through(stepping(service, job_id))
    job = follow(client, client.job(job_id), in_folder(tmp_path / "out"))
    assert [listed.count(output.name) for output in job.outputs] == [2, 2, 2, 1]
    assert saved_in(tmp_path / "out") == service.files(job_id)


@pytest.mark.parametrize("moment", ["/outputs", "/outputs/01-a.wav"], ids=["listed", "saved"])
def test_a_chapter_that_is_corrected_meanwhile_is_saved_as_corrected(
    client_through, service, tmp_path, moment
):
    job_id, corrected = service.book(BOOK), []

    def correct_once(request):
        if request.url.path.endswith(moment) and not corrected:
            corrected.append(correct(service, job_id))

    client = client_through(stepping(service, job_id, correct_once))
    follow(client, client.job(job_id), in_folder(tmp_path / "out"))
    assert corrected
    assert saved_in(tmp_path / "out") == service.files(job_id)


def test_a_report_that_is_newer_than_the_saved_audio_is_an_error(client_through, service, tmp_path):
    job_id, client = service.book(BOOK), client_through()
    service.finish_everything()
    job = follow(client, client.job(job_id), in_folder(tmp_path / "out"))
    correct(service, job_id)
    with pytest.raises(RhapsodeError, match=f"changed while.*jobs download {job_id}"):
        downloads.download_report(client, job, tmp_path / "out")
    assert not (tmp_path / "out/report.csv").exists()


@pytest.mark.parametrize("options", [{"subtitles": True, "sample": True}, {"format": "m4b"}])
def test_copied_chapters_that_storage_has_lost_still_end_in_a_whole_delivery(
    service, client_through, tmp_path, monkeypatch, options
):
    project = Edited(service, "chapter,text\nOne,It rained.\nTwo,It snowed.\n", **options)
    service.finish_everything()
    whole = service.files(project.first_job)
    for row in [*service.rows(tables.outputs), *service.rows(tables.takes)]:
        service.backends.blobs.delete(row.blob)
    monkeypatch.setattr(Connection, "sleep", lambda *_: service.finish_proofing())

    client, folder = client_through(), tmp_path / "saved"
    job = follow(client, client.job(project.render()), in_folder(folder))
    download_report(client, job, folder)
    assert (job.status, job.attention) == ("succeeded", [])
    assert {path.name for path in folder.iterdir()} == {*whole, "report.csv", "metadata.csv"}
    assert {name: (folder / name).read_bytes() for name in whole} == whole
