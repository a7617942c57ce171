import httpx2
import pytest

from rhapsode import ApiError, JobFailedError, RhapsodeError, UnreachableError
from tests.rhapsode import keywords
from tests.support.harness import lines


def test_the_keywords_types_follow_the_requests_fields():
    assert keywords.TARGET.read_text() == keywords.source(), (
        "Run: python -m tests.rhapsode.keywords"
    )


def test_a_submission_whose_answer_is_lost_makes_one_job(client_through, tmp_path):
    losses = iter([True, True])

    def lose(request, response):
        if request.method == "POST" and next(losses, False):
            raise httpx2.ReadError("cut")
        return response

    client = client_through(lose)
    assert list(client.jobs()) == []
    (tmp_path / "b.csv").write_text("speaker,text\nA=B,Hello.\n")
    job = client.submit_book(tmp_path / "b.csv", cast={"A=B": "high"}, metadata={"n": 1})
    assert (job.warnings, job.metadata) == ([], {"n": 1})
    assert [each.id for each in client.jobs()] == [job.id]


def test_jobs_are_listed_across_pages(client_through):
    client = client_through()
    job_ids = [client.submit(text).id for text in lines(25)]
    assert [job.id for job in client.jobs()] == job_ids[::-1]


def test_a_damaged_download_is_not_saved(client_through, service, tmp_path):
    def damage(request, response):
        return httpx2.Response(200, content=b"RIFF") if "outputs" in request.url.path else response

    client = client_through(damage)
    job_id = client.submit("Hello.").id
    service.finish_everything()
    with pytest.raises(RhapsodeError, match="did not match its hash"):
        client.download(client.job(job_id), tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_errors_are_typed(client_through):
    client = client_through()
    with pytest.raises(ApiError) as refused:
        client.submit("Hello.", voice="nobody")
    assert (refused.value.status, refused.value.error.param) == (400, "voice")
    with pytest.raises(ApiError, match="no job"):
        client.job("a?b#c")
    job = client.submit("Hello.")
    with pytest.raises(TimeoutError):
        client.wait(job.id, timeout=0.05)
    with pytest.raises(JobFailedError, match="cancelled"):
        client.cancel(job.id).raise_for_status()


def test_something_else_at_the_url_is_named(client_through):
    client = client_through(lambda *_: httpx2.Response(404, text="<html>"))
    with pytest.raises(UnreachableError, match="not as Rhapsode does"):
        client.job("job_0")


def test_the_key_travels_as_a_bearer_token(client_through, monkeypatch):
    monkeypatch.setenv("RHAPSODE_API_KEY", "secret")
    seen = []
    client = client_through(lambda request, response: seen.append(request) or response)
    client.submit("Hello.")
    assert seen[0].headers["Authorization"] == "Bearer secret"


def test_a_project_is_edited_and_rendered_although_responses_are_lost(
    service, client_through, tmp_path
):
    lost = []

    def lose_each_first_change(request, response):
        is_change = request.url.path.endswith(("/lines", "/render")) or request.method == "PATCH"
        if is_change and request.method != "GET" and request.content not in lost:
            lost.append(request.content)
            raise httpx2.ReadError("The connection was reset.")
        return response

    client, book, names = client_through(lose_each_first_change), tmp_path / "a.csv", tmp_path / "n"
    book.write_text("text\nNiamh came. She sat.\nIt rained.\n")
    names.write_text("Niamh,Neev")
    client.store_lexicon("Our series", names)
    project = client.submit_book(book, stored_lexicon="Our series").project
    service.finish_everything()
    first, second = client.lines(project)
    client.change_line(project, second, text="It poured.")
    with pytest.raises(ApiError, match="changed since"):
        client.change_line(project, second, text="It snowed.")
    client.add_line(project, text="The end.", after=second.id)
    assert client.split_line(project, first, 11)[1].text == "She sat."
    assert client.estimate_project(project).new_segments == 2
    job = client.render_project(project, format="flac")
    assert [each.job for each in client.projects()] == [job.id]

    book.write_text("text\nNiamh came. She sat.\nIt rained on.\n")
    [conflict] = client.replace_manuscript(project, book).conflicts
    assert list(client.conflicts(project)) == [conflict]
    exported = client.export_project(project, tmp_path / "b.csv").read_text("utf-8-sig")
    assert exported.splitlines() == [
        "chapter,speaker,text,pause,boundary",
        ",,Niamh came.,,sentence",
        ",,She sat.,,",
        ",,It rained on.,,",
        ",,The end.,,",
    ]


def test_a_project_is_checked_heard_and_signed_off(service, client_through, tmp_path):
    client, book = client_through(lambda _request, response: response), tmp_path / "a.csv"
    book.write_text("speaker,text\nAnn,We met Aoibh.\n")
    project = client.submit_book(book, language="en").project
    service.finish_everything()
    [line] = client.script(project).data
    assert client.audition(project, line.id).startswith(b"RIFF")
    assert [match.line for match in client.search(project, "MET")] == [line.id]
    client.sign_off(project, 1, by="Ida")
    assert client.overview(project).chapters[0].sign_off.by == "Ida"
    client.withdraw_sign_off(project, 1)

    note = client.add_note(project, line.id, "Who is she?")
    [_, name] = client.checks(project)
    client.dismiss_check(project, name.id)
    client.resolve_note(project, note.id)
    assert client.checks(project) == []
    client.restore_check(project, name.id)
    assert client.checks(project) == [name]

    client.fix_word(project, word="Aoibh", respelling="Eve")
    assert client.word(project, "Aoibh", line=line.id).fix.respelling == "Eve"
    client.change_speaker(project, speaker="Ann", voice="high")
    assert [each.voice for each in client.speakers(project)] == ["high"]
