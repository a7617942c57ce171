"""A project's job takes over the chapters that have not changed, and nobody can tell."""

import random

import pytest

from books.planning.narration import Narrator
from store import tables
from store.jobs import reuse
from tests.support.clips import babble, wav_of
from tests.support.ear import Ear
from tests.support.harness import book_of, lines
from tests.support.projects import Edited

BOOK = """chapter,speaker,text
One,,The ferry left. Nobody waved.
One,,* * *
One,Ann,I read the letter twice.
Two,Bob,"<speak>Wait.<break time=""1s""/><prosody rate=""slow"">Listen.</prosody></speak>"
Two,,Niamh came in.
Three,,It rained all night.
Four,,The end came at last.
"""


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_PROOF__MODE": "auto"}


@pytest.fixture
def planned(monkeypatch):
    """It lists the texts that have been put through the text pipeline."""
    texts, narrate = [], Narrator.narrate

    def spy(self, line, *others):
        texts.append(line.text)
        return narrate(self, line, *others)

    monkeypatch.setattr(Narrator, "narrate", spy)
    return texts


def start(service, planned, book=BOOK, **options):
    project = Edited(service, book, **options)
    service.finish_proofing()
    assert service.job(project.first_job)["error"] is None
    planned.clear()
    return project


def outcome(service, job_id):
    job, report = service.job(job_id), service.http.get(f"/v1/jobs/{job_id}/report").json()
    shown = [job[name] for name in ("warnings", "attention", "proof", "output_count")]
    counts = job["progress"]["done"], job["progress"]["total"]
    whole = [shown, counts, report | {"id": ""}, service.files(job_id)]
    return repr(whole).replace(job_id, "")


def render_afresh(service, project):
    with service.db.write() as tx:
        tx.execute(tables.chapter_plans.delete())
    return project.render()


@pytest.mark.parametrize(
    ("backend", "options"),
    [
        ("embedded", {"subtitles": True, "speak_titles": True, "sample": True, "credits": True}),
        ("postgres", {"format": "m4b", "subtitles": True, "proof": True, "background": True}),
    ],
    indirect=["backend"],
)
def test_after_any_edits_the_job_is_what_planning_it_all_gives(
    service, planned, options, monkeypatch
):
    Ear(monkeypatch).slips = {"The end came at last.": dict.fromkeys(range(3), "The.")}
    project, chance = start(service, planned, **options), random.Random(1)
    for step in range(3):
        line = chance.choice(project.lines()[:-1])
        url = f"{project.path}/lines/{line['id']}"
        change = [{"text": "One more. And another."}, {"skipped": True}, {"pause": 2}][step]
        service.http.patch(url, json=change).raise_for_status()
        planned.clear()
        job_id = project.render(background=options.get("background", False))
        assert "The end came at last." not in planned
        assert outcome(service, job_id) == outcome(service, render_afresh(service, project))
    assert service.job(job_id)["proof"]["flagged"] == ("proof" in options)


def test_only_the_edited_chapter_is_planned_and_assembled(service, planned, monkeypatch):
    monkeypatch.setattr(reuse, "COPIES_PER_PAGE", 2)
    project = start(service, planned)
    project.change("It rained", text="It snowed. It froze.")
    job = service.http.post(f"{project.path}/render").json()
    assert planned == ["It snowed. It froze."]
    assert [each["name"] for each in job["outputs"]] == ["01-one.wav", "02-two.wav", "04-four.wav"]
    assert (job["progress"]["cached"], job["progress"]["total"]) == (7, 9)

    service.http.delete(f"/v1/jobs/{project.first_job}")
    service.finish_everything()
    again = service.http.post(f"{project.path}/render").json()
    assert (again["status"], planned[1:]) == ("succeeded", [])
    assert service.files(again["id"]) == service.files(job["id"])


def test_a_chapter_whose_number_has_changed_is_tagged_again(service, planned):
    project = start(service, planned, format="flac")
    project.change("It rained", skipped=True)
    job_id = project.render()
    assert planned == []
    assert outcome(service, job_id) == outcome(service, render_afresh(service, project))


@pytest.mark.usefixtures("use_mimic")
def test_a_chapter_is_planned_again_when_anything_that_it_depends_on_changes(service, planned):
    def add_voice(seconds):
        voice = {"name": "Ida", "consent": "Given", "ref_text": "Hello."}
        clip = {"audio_sample": ("a.wav", wav_of(babble(seconds)))}
        service.http.post("/v1/audio/voices", data=voice, files=clip).raise_for_status()
        service.finish_everything()

    def chapters_planned(**options):
        planned.clear()
        project.render(**options)
        return {line["chapter"] for line in project.lines() if line["text"] in planned}

    add_voice(2)
    service.http.put("/v1/lexicons/ours", files={"file": ("a.csv", "Niamh,Neev")})
    project = start(service, planned, stored_lexicon="ours")
    assert chapters_planned(priority=5) == set()
    assert chapters_planned(cast={"Bob": "Ida"}) == {"Two"}
    assert chapters_planned() == set()
    add_voice(3)
    assert chapters_planned() == {"Two"}

    review = f"/v1/jobs/{project.first_job}/review"
    service.http.post(review, json={"action": "correct", "row": 7, "text": "It poured."})
    assert chapters_planned() == {"Three"}
    service.http.post(review, json={"action": "forget", "row": 7})
    assert chapters_planned() == {"Three"}

    [last] = [each for each in service.rows(tables.segments) if each.row == 8][-1:]
    with service.db.write() as tx:
        tx.execute(tables.takes.delete().where(tables.takes.c.key == last.take_key))
    assert chapters_planned() == {"Four"}
    service.http.put("/v1/lexicons/ours", files={"file": ("a.csv", "Niamh,Neve")})
    assert len(chapters_planned()) == len(chapters_planned(speed=2)) == 4


def test_a_job_that_is_deleted_while_it_is_copied_loses_nothing(service, planned, monkeypatch):
    project, find = start(service, planned), reuse.finished_chapters
    files = service.files(project.first_job)

    def find_and_delete(*arguments):
        found = find(*arguments)
        service.http.delete(f"/v1/jobs/{project.first_job}")
        return found

    monkeypatch.setattr("books.planning.reuse.finished_chapters", find_and_delete)
    assert service.files(project.render()) == files
    assert len(service.rows(tables.jobs)) == 1


def test_a_cast_books_chapters_are_copied_with_their_voices(service, planned):
    book = 'chapter,text\nOne,"""Come in,"" said Ann."\nTwo,"""Go away."" He left."\n'
    project = start(service, planned, book, dialogue_voice="high")
    project.change("He left", text="He stayed.")
    job_id = project.render()
    assert [text.strip() for text in planned] == ['"Go away."', "He stayed."]
    assert outcome(service, job_id) == outcome(service, render_afresh(service, project))


@pytest.mark.parametrize("backend", ["s3"], indirect=True)
def test_an_edited_chapters_other_takes_come_out_of_its_earlier_file(service, planned, monkeypatch):
    project, fetched = start(service, planned, book_of(*lines(6))), []
    read = service.backends.blobs.read
    monkeypatch.setattr(
        service.backends.blobs,
        "read",
        lambda name, *span: fetched.append(name) or read(name, *span),
    )
    project.change("Line 2", text="A longer line than it was.")
    job_id = project.render()
    assert [name.partition("/")[0] for name in fetched] == ["outputs", "takes"]

    service.become("another")
    afresh = service.book(book_of(*lines(2), "A longer line than it was.", *lines(6)[3:]))
    service.finish_everything()
    hashes = {each.output_key: each.job_id for each in service.rows(tables.chapters)}
    sums = {hashes[each.key]: each.sha256 for each in service.rows(tables.outputs)}
    assert sums[afresh] == sums[job_id]
