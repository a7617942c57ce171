import csv
import json
from contextlib import nullcontext
from types import SimpleNamespace

import httpx2
import pytest
from click.testing import CliRunner

from rhapsode.cli import main
from rhapsode.cli.batches import commands, downloads, uploads
from rhapsode.connection import Connection
from rhapsode.errors import RhapsodeError
from store import tables


@pytest.fixture
def small_uploads(environment):
    environment["RHAPSODE_LIMITS__BODY_MB"] = "0.1"


@pytest.fixture
def desk(service, client_through, tmp_path, monkeypatch):
    """Runs `rhapsode batch` in a folder of three books. Work is done whenever it would sleep."""

    def watch(request, response):
        if request.url.path == "/v1/books" and b'name="batch"' in request.content:
            desk.uploads += 1
            return desk.meddle(response)
        return response

    def run(*arguments, status=0):
        desk.uploads = 0
        result = CliRunner().invoke(main, ["batch", *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def write(name, text):
        (tmp_path / name).write_text(text)

    desk = SimpleNamespace(run=run, write=write, meddle=lambda response: response)
    desk.submit = lambda *more: json.loads(run("submit", "list.csv", "--json", *more).stdout)
    working = SimpleNamespace(sleep=lambda _: service.finish_everything(), monotonic=lambda: 0)
    for module in (downloads, uploads):
        monkeypatch.setattr(module, "time", working)
    monkeypatch.setattr("rhapsode.cli.handle_interrupts", lambda _handler: None)
    monkeypatch.setattr(commands, "connect", lambda *_, **__: nullcontext(client_through(watch)))
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        write(f"{name}.csv", f"text\nThis is {name}.\n")
    write("list.csv", "file,title\na.csv,Alpha\nb.csv,Beta\nc.csv,\n")
    return desk


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_a_bad_book_fails_alone_and_only_it_is_sent_again_once_fixed(desk, service, tmp_path, tone):
    desk.write("b.csv", "text,speed\nToo fast.,9\n")
    failed = desk.run("submit", "list.csv", "--wait", "-o", "out", status=1)
    assert "1 of 3 did not succeed" in failed.stderr
    rows = summary(tmp_path / "out")
    assert [(row["status"], row["attention"], row["folder"]) for row in rows.values()] == [
        ("succeeded", "", "alpha"),
        ("failed", "failed", ""),
        ("succeeded", "", "c"),
    ]
    for name, content in service.files(rows["a.csv"]["job"]).items():
        assert (tmp_path / "out/alpha" / name).read_bytes() == content
    [batch] = json.loads(desk.run("list", "--json").stdout)
    assert "Beta" in desk.run("show", batch["id"]).stdout.splitlines()[1]

    desk.write("b.csv", "text\nFixed.\n")
    assert (desk.submit("-o", "out")["id"], desk.uploads) == (batch["id"], 1)
    assert summary(tmp_path / "out")["b.csv"]["folder"] == "beta"
    assert (tmp_path / "out/beta/report.csv").exists()
    assert tone.spoken == ["This is a.", "This is c.", "Fixed."]


def test_an_interrupted_upload_is_continued(desk, service):
    def interrupt(response):
        if desk.uploads == 2:
            raise KeyboardInterrupt
        return response

    desk.meddle = interrupt
    assert "same command again" in desk.run("submit", "list.csv", status=130).stderr
    service.finish_everything()
    assert not json.loads(desk.run("list", "--json").stdout)[0]["ended_at"]
    batch = desk.submit()
    assert (desk.uploads, batch["counts"]["total"], batch["size"]) == (1, 3, 3)
    assert (desk.submit()["id"], desk.uploads) == (batch["id"], 0)


def test_a_book_that_is_changed_back_is_sent_again(desk, service):
    for title in ("One", "Two", "One"):
        desk.write("list.csv", f"file,title\na.csv,{title}\n")
        batch = desk.submit()
        [job] = service.http.get("/v1/jobs", params={"batch": batch["id"]}).json()["data"]
        assert (job["title"], job["status"]) == (title, "queued")


def test_other_options_or_other_books_make_another_batch(desk):
    found = [desk.submit(), desk.submit("--speed", "2"), desk.submit("--new")]
    desk.write("d.csv", "text\nAnother night.\n")
    desk.write("list.csv", "file\nd.csv\n")
    assert len({batch["id"] for batch in [*found, desk.submit()]}) == 4


def test_all_errors_are_listed_by_row_and_nothing_is_sent(desk):
    desk.write("list.csv", "file,voice,speed\na.csv,,\ngone.csv,nobody,9\nc.csv,nobody,\n")
    errors = desk.run("submit", "list.csv", status=1).stderr
    for place in ("row 3, column file", "row 3, column speed", "rows 3, 4, column voice"):
        assert place in errors
    assert desk.run("list", "--json").stdout == "[]\n"


def test_an_option_is_held_only_against_a_voice_that_the_manifest_names(desk):
    desk.write("list.csv", "file,voice,extra_params\na.csv,,odd=1\nb.csv,high,odd=1\n")
    errors = desk.run("submit", "list.csv", "--dry-run", status=1).stderr
    assert "has 1 error" in errors
    assert "row 3, column extra_params" in errors


def test_a_projects_edit_comes_into_the_batch_through_its_column(desk, service, tone):
    desk.write("list.csv", "file\na.csv\n")
    batch_id = desk.submit("--wait")["id"]
    [job] = service.http.get("/v1/jobs").json()["data"]
    lines = f"/v1/projects/{job['project']}/lines"
    [line] = service.http.get(lines).json()["data"]
    service.http.patch(f"{lines}/{line['id']}", json={"text": "Edited."}).raise_for_status()
    desk.write("list.csv", f"file,project\na.csv,{job['project']}\n")
    batch = desk.submit("--wait")
    assert (batch["id"], batch["counts"]["total"]) == (batch_id, 1)
    assert tone.spoken == ["This is a.", "Edited."]


def test_the_clients_download_has_the_same_folders(desk, client_through, tmp_path):
    batch_id = desk.submit("-o", "by-command")["id"]
    paths = client_through().download_batch(batch_id, "by-client")
    assert [path.parent.name for path in paths] == ["alpha", "beta", "c", "by-client"]
    for path in paths:
        assert path.read_bytes() == (tmp_path / "by-command").joinpath(*path.parts[1:]).read_bytes()


def test_a_book_that_the_service_refuses_does_not_hold_the_batch_up(desk, tmp_path):
    desk.write("list.csv", "file,webhook_url\na.csv,ftp://nowhere\nb.csv,\n")
    result = desk.run("submit", "list.csv", "-o", "out", status=1)
    assert "Row 2: 'a.csv' was refused" in result.stderr
    rows = summary(tmp_path / "out")
    assert [row["status"] for row in rows.values()] == ["failed", "succeeded"]


@pytest.mark.usefixtures("small_uploads")
def test_a_version_that_is_too_large_is_not_reported_as_the_earlier_one(desk, tmp_path):
    desk.submit("-o", "out")
    desk.write("b.csv", "text\n" + "Far too long.\n" * 10_000)
    desk.run("submit", "list.csv", "-o", "out", status=1)
    row = summary(tmp_path / "out")["b.csv"]
    assert [row[name] for name in ("title", "status", "folder")] == ["Beta", "failed", ""]
    assert "refused at upload. The request is larger than 0.1 MB" in row["reasons"]
    desk.write("b.csv", "text\nShort.\n")
    assert (desk.submit("-o", "out")["counts"]["succeeded"], desk.uploads) == (3, 1)


def test_a_book_is_sent_again_when_its_stored_lexicon_changes(desk, service, tone):
    desk.write("list.csv", "file,stored_lexicon\na.csv,ours\nb.csv,\n")
    for respelling, sent in (("Thys", 2), ("Thys", 0), ("Thus", 1)):
        lexicon = {"file": ("a.csv", f"word,respelling\nThis,{respelling}")}
        service.http.put("/v1/lexicons/ours", files=lexicon).raise_for_status()
        assert (desk.submit("--wait")["counts"]["total"], desk.uploads) == (2, sent)
    assert tone.spoken[-1] == "Thus is a."


def test_the_summary_marks_a_title_that_could_not_be_saved(desk, tmp_path, monkeypatch):
    def refuse_beta(_client, job, _folder):
        if job.title == "Beta":
            raise RhapsodeError("It did not match its hash.")

    monkeypatch.setattr(downloads, "download_report", refuse_beta)
    desk.run("submit", "list.csv", "-o", "out", status=1)
    assert [row["attention"] for row in summary(tmp_path / "out").values()] == ["", "not_saved", ""]


def test_a_file_that_storage_has_lost_is_made_again_and_saved(desk, service, tmp_path, monkeypatch):
    batch_id = desk.submit("--wait")["id"]
    service.backends.blobs.delete(service.rows(tables.outputs)[0].blob)
    monkeypatch.setattr(Connection, "sleep", lambda *_: service.finish_everything())
    desk.run("download", batch_id, "-o", "out")
    assert len(list(tmp_path.glob("out/*/*"))) == 9


def test_at_the_quota_it_stops_or_waits(desk):
    error = {"message": "Too many.", "type": "rate_limit_error", "code": "queue_limit_exceeded"}
    full = httpx2.Response(429, json={"error": error})
    desk.meddle = lambda response: full if desk.uploads == 1 else response
    assert "Too many." in desk.run("submit", "list.csv", status=1).stderr
    assert desk.submit("--wait")["counts"]["succeeded"] == 3


def test_cancel_retry_and_download_keep_a_users_own_summary(desk, tmp_path):
    batch_id = desk.submit()["id"]
    assert "3 cancelled" in desk.run("cancel", batch_id).stdout
    assert "no worker is running" in desk.run("retry", batch_id).stderr
    desk.write("summary.csv", "My own.")
    assert "3 of 3 titles done" in desk.run("download", batch_id, "-o", ".").stdout
    assert (tmp_path / "summary.csv").read_text() == "My own."
    assert (tmp_path / f"summary-{batch_id}.csv").exists()
