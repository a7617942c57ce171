"""Every book is kept as a project, which can be edited and rendered again."""

from dataclasses import replace

import pytest

from books.projects import opening
from store import tables
from tasks.maintenance.garbage_collection import collect_garbage
from tests.support.harness import book_of, lines
from tests.support.projects import Edited

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

BOOK = """chapter,speaker,text,pause,speed
One,Ann,The boat is late. We shall wait.,,
One,,"<speak>It <emphasis>is</emphasis> cold.<break time=""1s""/>Very.</speak>",2,
Two,Bob,Here it comes.,,1.5
Three,,They went home.,,
"""


@pytest.fixture
def project(service):
    project = Edited(service, BOOK, title="Ferry", speak_titles=True)
    service.finish_everything()
    return project


def error_of(response):
    error = response.json()["error"]
    return response.status_code, error["code"], error["param"]


@on_every_database
def test_an_edit_costs_only_what_it_changed_and_says_so_first(service, project, tone):
    [listed] = service.http.get("/v1/projects").json()["data"]
    assert (listed["id"], listed["title"], listed["changed"]) == (project.id, "Ferry", False)
    assert [(e["chapter"], e["speaker"]) for e in project.lines()] == [
        ("One", "Ann"), ("One", None), ("Two", "Bob"), ("Three", None),
    ]  # fmt: skip
    before, spoken = service.files(project.first_job), len(tone.spoken)
    assert service.files(project.render()) == before

    line = project.change("The boat", text="The boat is early. We shall wait.")
    assert (line["edited"], line["original_text"][:17]) == (["text"], "The boat is late.")
    assert project.lines(changed=True) == [line]
    assert [c["changed"] for c in project.get("/chapters")["data"]] == [True, False, False]
    cost = project.cost()
    assert (cost["new_segments"], cost["new_characters"]) == (1, len("The boat is early."))

    job_id = project.render()
    assert tone.spoken[spoken:] == ["The boat is early."]
    progress = service.job(job_id)["progress"]
    assert (progress["total"], progress["cached"]) == (cost["segments"], cost["cached_segments"])
    assert [before[name] == file for name, file in service.files(job_id).items()] == [0, 1, 1]
    assert (project.get()["job"], project.get()["changed"]) == (job_id, False)
    service.say("Something else.")
    assert len(service.http.get(f"/v1/jobs?project={project.id}").json()["data"]) == 3


@on_every_database
def test_an_edited_project_sounds_as_its_export_does(service, project):
    project.change("Here", speaker="Cy", speed=None, seed=7, pause=0.25)
    first, second = project.act("The boat", "split", at=17)["data"]
    assert (first["text"], second["text"]) == ("The boat is late.", "We shall wait.")
    assert second["speaker"] == "Ann"
    project.add("=1+1 she said.", before="They went")
    project.add("The end.", after="They went")
    project.act("They went", "merge")
    project.change("<speak>", skipped=True)
    assert project.texts()[3:] == ["Here it comes.", "=1+1 she said.", "They went home. The end."]
    assert project.get()["line_count"] == 6

    job_id = project.render()
    exported = service.http.get(f"{project.path}/export")
    assert "'=1+1" in exported.text
    again = service.book(exported.content, title="Ferry", speak_titles=True)
    service.finish_everything()
    assert service.files(again) == service.files(job_id)
    assert "Row 3: skipped in the project, so not spoken." in service.job(job_id)["warnings"]
    assert service.http.get(f"/v1/books/{job_id}").json()["left_out"][0]["kind"] == "skipped"

    project.act("We shall", "revert")
    project.act("They went", "revert")
    assert project.texts()[::4] == ["The boat is late. We shall wait.", "They went home."]


def test_a_chapter_with_every_line_skipped_gives_up_its_number(service, project):
    def numbers():
        return [chapter["number"] for chapter in project.get("/chapters")["data"]]

    project.change("Here", skipped=True)
    assert numbers() == [1, None, 2]
    assert [line["text"] for line in project.lines(chapter=2)] == ["They went home."]
    assert list(service.files(project.render())) == ["01-one.wav", "02-three.wav"]
    project.change("Here", skipped=False)
    assert numbers() == [1, 2, 3]


def test_options_last_until_they_are_changed_or_unset(service, project):
    project.change("They went", text="They left.")
    assert list(service.files(project.render(format="flac", chapters="2"))) == ["02-two.flac"]
    assert project.get()["changed_chapters"] == 1
    assert list(service.files(project.render())) == ["02-two.flac"]

    seen = project.get()["options_version"]
    change = {"chapters": None, "author": "Ida", "options_version": seen}
    shown = service.http.patch(project.path, json=change).json()
    assert shown["details"] == {"title": "Ferry", "author": "Ida"}
    assert shown["options"].keys() == {"title", "author", "speak_titles", "format"}
    assert error_of(service.http.patch(project.path, json=change))[:2] == (409, "options_changed")
    assert len(service.files(project.render())) == 3


@on_every_database
def test_a_book_in_the_background_has_its_project_at_once_and_can_be_put_right(service):
    project = Edited(service, "Body\nGood morning.\n", background=True)
    assert (project.get()["line_count"], project.lines()) == (0, [])
    service.finish_everything()
    assert service.job(project.first_job)["status"] == "failed"
    project.render(column=["text=Body"], background=True)
    assert project.texts() == ["Good morning."]
    assert project.get()["options"] == {"column": ["text=Body"]}


def test_nobody_overwrites_another_in_silence(service):
    service.become("press")
    project = Edited(service, book_of("Good day."))
    url, [seen] = project.url("Good"), project.lines()
    project.change("Good", text="Good night.", version=seen["version"])
    project.change("Good", text="Good evening.")

    service.become("press")
    stale = service.http.patch(url, json={"text": "Good heavens.", "version": seen["version"]})
    assert error_of(stale)[:2] == (409, "line_changed")
    project.change("Good", speed=2)
    assert project.get()["conflict_count"] == 0
    project.change("Good", text="Good heavens.")
    [conflict] = project.get("/conflicts")["data"]
    assert (conflict["kind"], conflict["edit"]) == ("overwritten", {"text": "Good evening."})
    history = service.http.get(f"{url}/history").json()
    assert [edit["values"]["text"][5:-1] for edit in history["edits"]] == [
        "night", "evening", "evening", "heavens",
    ]  # fmt: skip
    assert service.http.delete(f"{project.path}/conflicts/{conflict['id']}").status_code == 204
    assert project.get()["conflict_count"] == 0


def test_a_bad_edit_is_refused_and_changes_nothing(service, project):
    before, http = project.get(), service.http
    for body, param in (
        ({"text": " "}, "text"),
        ({"text": None}, "text"),
        ({"text": "<speak><prosody>Oh</speak>"}, "text"),
        ({"voice": "nobody"}, "voice"),
        ({"speed": 9}, "speed"),
        ({"colour": "red"}, "colour"),
    ):
        assert error_of(http.patch(project.url("Here"), json=body))[::2] == (400, param)
    for at in (0, 14, 999):
        assert error_of(http.post(project.url("<speak>") + "/split", json={"at": at}))[2] == "at"
    assert error_of(http.post(project.url("Here") + "/merge"))[1] == "line_not_mergeable"
    assert error_of(http.delete(project.url("Here")))[1] == "line_in_manuscript"
    assert error_of(http.post(f"{project.path}/lines", json={"text": "Oh."}))[2] == "after"
    assert error_of(http.patch(f"{project.path}/lines/x", json={}))[1] == "line_not_found"
    assert error_of(http.get(f"{project.path}/lines?chapter=9"))[1] == "chapter_not_found"
    for body in ({"voice": "nobody"}, {"keep": "notes"}, {"colour": None}, {"batch": "b"}):
        assert error_of(http.patch(project.path, json=body))[::2] == (400, *body)
    assert error_of(http.post(f"{project.path}/render", json={"voice": "nobody"}))[2] == "voice"
    bad = {"file": ("book.csv", "text,speed\nHello.,fast\n")}
    assert error_of(http.post(f"{project.path}/manuscript", files=bad))[1] == "invalid_manuscript"
    assert project.get() == before


def test_a_repeated_request_makes_no_second_job_or_project(service, project):
    key = {"Idempotency-Key": "k"}
    first, second = (
        service.http.post(f"{project.path}/render", json={"speed": 2}, headers=key) for _ in "12"
    )
    assert first.json()["id"] == second.json()["id"]
    service.http.post(f"/v1/jobs/{(parked := service.book(book_of('Hi.')))}/park")
    assert service.book(book_of("Hi.")) == parked
    assert len(service.rows(tables.projects)) == 2


def test_review_choices_outlast_edits_a_new_title_and_a_new_file(service, tone):
    project = Edited(service, "chapter,text\nOne,Come in. Sit down.\nOne,Have tea.\n")
    service.finish_everything()

    def correct(job_id, **choice):
        review = service.http.post(
            f"/v1/jobs/{job_id}/review", json={"action": "correct", **choice}
        )
        assert review.status_code == 200, review.text
        service.finish_everything()

    correct(project.first_job, row=2, segment=2, text="Be seated.")
    project.change("Come", text="Go in. Sit down.", speaker="Ann")
    correct(project.render(title="Tea"), row=3, text="Take tea.")
    project.act("Go in", "merge")
    project.revise("chapter,text\nI,Hello.\nI,Come in. Sit down.\nI,Have tea.\n", name="final.csv")
    report = service.http.get(f"/v1/jobs/{project.render()}/report").json()
    assert [each["spoken"] for each in report["rows"]] == [
        "Hello.", "Go in. Be seated. Take tea.",
    ]  # fmt: skip


@on_every_database
def test_a_long_book_is_paged_and_deleted_whole(service):
    project, found, cursor = Edited(service, book_of(*lines(1100))), [], {}
    while cursor.get("cursor", True):
        page = project.get("/lines", limit=500, **cursor)
        found, cursor = found + page["data"], {"cursor": page["next_cursor"]}
    assert [line["text"] for line in found] == lines(1100)

    assert service.http.delete(project.path).status_code == 204
    for table in (tables.jobs, tables.projects, tables.editions, tables.edition_lines):
        assert service.rows(table) == []
    assert list(service.backends.blobs.list_under("uploads")) == []


def test_retention_keeps_an_edited_project_longer_than_its_jobs(service, project):
    def collect(**days):
        settings = service.backends.settings
        retention = settings.retention.model_copy(update=days)
        settings = settings.model_copy(update={"retention": retention})
        return collect_garbage(replace(service.backends, settings=settings)).projects

    project.change("Here", text="There it goes.")
    Edited(service, book_of("Nobody edits this."))
    service.finish_everything()
    assert collect(stray_hours=0) == 0
    assert collect(job_days=0, stray_hours=0) == 1
    job_id = project.render(sheet="Read it again")
    assert collect(project_days=0) == 1
    assert service.job(job_id)["project"] is None
    assert service.rows(tables.editions) == list(service.backends.blobs.list_under("uploads")) == []


def test_the_manuscripts_text_cannot_be_deleted_inside_another_line(service, project):
    project.add("Look!", before="They went")
    project.act("Look", "merge")
    project.act("The boat", "split", at=17)
    texts = project.texts()
    for start in ("Look! They went home.", "We shall wait."):
        assert error_of(service.http.delete(project.url(start)))[:2] == (409, "line_in_manuscript")
    assert project.texts() == texts


def test_an_option_can_be_switched_off_along_with_a_new_manuscript(service, project):
    service.book(BOOK, project=project.id, subtitles=True)
    assert project.get()["options"] == {"title": "Ferry", "speak_titles": True, "subtitles": True}
    service.book(BOOK, project=project.id, subtitles=False)
    project.revise(BOOK, speak_titles=False)
    assert project.get()["options"] == {"title": "Ferry"}


def test_a_render_refuses_the_clips_of_a_podcast(service, project):
    response = service.http.post(f"{project.path}/render", json={"ref_audio": ["data:,", "data:,"]})
    assert error_of(response)[::2] == (400, "ref_audio")


def test_a_version_that_has_waited_never_replaces_a_later_one(service, project):
    def send(text):
        return service.book(book_of(text), project=project.id, background=True)

    in_order = [send("Second."), send("Third.")]
    service.finish_everything()
    assert [service.job(each)["status"] for each in in_order] == ["succeeded"] * 2
    overtaken = send("Fourth.")
    project.revise(book_of("Fifth."))
    service.finish_everything()
    assert project.texts() == ["Fifth."]
    assert service.job(overtaken)["error"]["code"] == "manuscript_replaced"


@pytest.mark.parametrize("is_waiting", [True, False])
def test_a_render_that_reads_the_manuscript_again_reads_the_latest(
    service, project, monkeypatch, is_waiting
):
    def revise_and_read(*arguments):
        monkeypatch.setattr(opening, "read_book", read)
        project.revise(book_of("Newer."))
        return read(*arguments)

    read, again = opening.read_book, {"keep": "notes", "background": True}
    job = service.http.post(f"{project.path}/render", json=again).json()
    if is_waiting:
        project.revise(book_of("Newer."))
    else:
        monkeypatch.setattr(opening, "read_book", revise_and_read)
    service.finish_everything()
    assert (service.job(job["id"])["status"], project.texts()) == ("succeeded", ["Newer."])
