import pytest

from rhapsode import RhapsodeError
from rhapsode.cli import downloads
from rhapsode.cli.downloads import follow, in_folder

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
