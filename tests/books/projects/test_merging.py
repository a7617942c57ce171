"""A new version of a manuscript is merged into its project."""

import random

import pytest

from books.projects import opening
from tests.support.harness import book_of
from tests.support.projects import Edited

TEXTS = [
    "The harbour lay quiet under the fog.",
    "Yes.",
    "A bell rang twice, far out on the water. Nobody answered it.",
    "Marta counted the coins again.",
    "Yes.",
    "By morning the ferry had gone.",
]


@pytest.fixture
def project(service):
    return Edited(service, book_of(*(f'"{text}"' for text in TEXTS)))


def revise(project, *texts, **fields):
    return project.revise(book_of(*(f'"{text}"' for text in texts)), **fields)


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_edits_and_ids_survive_where_the_text_did(project):
    ids = [line["id"] for line in project.lines()]
    project.change("The harbour", speed=0.9)
    project.http.patch(f"{project.path}/lines/{ids[4]}", json={"speaker": "Ann"})
    project.change("By morning", text="By noon the ferry had gone.")
    project.act("A bell", "split", at=40)
    project.add("She sighed.", after="Marta")
    project.render()

    moved = [TEXTS[5], "A new line.", "The harbour lay still under the fog.", *TEXTS[1:5]]
    version = revise(project, *moved)
    assert (version["conflicts"], version["changed_lines"]) == ([], 2)
    assert version["cost"]["new_segments"] == 2
    lines = project.lines()
    assert [(line["text"][:11], line["speed"], line["speaker"]) for line in lines] == [
        ("By noon the", None, None),
        ("A new line.", None, None),
        ("The harbour", 0.9, None),
        ("Yes.", None, None),
        ("A bell rang", None, None),
        ("Nobody answ", None, None),
        ("Marta count", None, None),
        ("She sighed.", None, None),
        ("Yes.", None, "Ann"),
    ]
    assert [lines[at]["id"] for at in (2, 3, 4, 6, 8, 0)] == ids
    assert len({line["row"] for line in lines}) == len(lines)
    assert project.lines(changed=True) == lines[1:3]


def test_the_manuscript_wins_a_conflict_and_the_edit_is_listed(project):
    project.change("The harbour", text="The port lay quiet under the fog.", speed=2)
    project.act("A bell", "merge")
    project.change("By morning", speaker="Ann")
    texts = ["The harbour lay still under the fog.", *TEXTS[1:3], "Marta counted the notes again."]
    before = project.lines()
    assert revise(project, *texts, dry_run=True)["conflict_count"] == 3
    assert project.lines() == before

    conflicts = revise(project, *texts)["conflicts"]
    assert project.texts() == texts
    assert project.lines()[0]["speed"] == 2
    assert [(each["kind"], each["edit"]) for each in conflicts] == [
        ("removed", {"speaker": "Ann"}),
        ("changed", {"text": "The port lay quiet under the fog."}),
        ("changed", {"text": f"{TEXTS[2]} {TEXTS[3]}"}),
    ]
    assert conflicts[1]["replacement"] == {"text": texts[0]}
    revise(project, *texts, "One more.")
    assert project.get("/conflicts")["data"] == conflicts


def test_a_skipped_line_is_spoken_again_once_its_text_changes(project):
    project.change("Marta", skipped=True)
    project.change("By morning", skipped=True)
    [conflict] = revise(project, *TEXTS[:5], "By morning the ferry had sunk.")["conflicts"]
    assert conflict["edit"] == {"skipped": True}
    assert [line["text"] for line in project.lines(skipped=True)] == [TEXTS[3]]


def test_an_edit_that_comes_during_the_merge_is_not_lost(project, monkeypatch):
    merge, edits = opening.merge_editions, ["Marta paid."]

    def merge_while_someone_edits(*arguments):
        if edits:
            project.change("Marta", text=edits.pop())
        merge(*arguments)

    monkeypatch.setattr(opening, "merge_editions", merge_while_someone_edits)
    files = {"file": ("book.csv", book_of("Marta counted the coins again.", "The end."))}
    job = project.http.post("/v1/books", files=files, data={"project": project.id}).json()
    assert (job["project"], job["progress"]["total"]) == (project.id, 2)
    assert project.texts() == ["Marta paid.", "The end."]


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_survive_the_same_manuscript_and_their_own_export(project, seed):
    chance = random.Random(seed)
    for step in range(12):
        line = chance.choice(project.lines())
        url = f"{project.path}/lines/{line['id']}"
        method, path, body = chance.choice([
            ("PATCH", url, {"text": f"Edit number {step} is here."}),
            ("PATCH", url, {"speaker": f"Speaker {step}", "pause": step}),
            ("POST", f"{url}/split", {"at": line["text"].find(" ") + 1}),
            ("POST", f"{url}/merge", {}),
            ("POST", f"{project.path}/lines", {"text": f"Added at {step}.", "before": line["id"]}),
        ])  # fmt: skip
        assert project.http.request(method, path, json=body).status_code < 500

    def content():
        return [[line[n] for n in ("id", "text", "speaker", "pause")] for line in project.lines()]

    edited = content()
    assert (revise(project, *TEXTS)["conflicts"], content()) == ([], edited)
    exported = project.http.get(f"{project.path}/export").content
    assert (project.revise(exported)["conflicts"], content()) == ([], edited)
    assert not any(line["edited"] for line in project.lines())


def test_sending_back_the_export_of_a_book_changes_no_file(service):
    book = (
        "---\ntitle: Fog\nauthor: Ida\n---\n\n# 1. Fog\n\nShe *did* go. He stayed.\n\nNight fell.\n"
    )
    project = Edited(service, book, name="fog.md", speak_titles=True, format="flac")
    service.finish_everything()
    project.act("She", "split", at=project.texts()[1].index("He"))
    assert "She *did* go." in service.http.get(f"{project.path}/export").text
    version = project.revise(service.http.get(f"{project.path}/export").content)
    assert (version["changed_lines"], version["cost"]["new_segments"]) == (0, 0)
    assert project.get()["details"] == {"title": "Fog", "author": "Ida"}
    assert service.files(project.render()) == service.files(project.first_job)


def test_italics_stay_on_their_word_through_edits(service):
    def exported():
        rows = service.http.get(f"{project.path}/export").text.splitlines()[1:]
        return [row.split(",")[2] for row in rows]

    project = Edited(service, "I did and *did* go.\n\n*You* did not. You hid.\n", name="a.md")
    project.change("I did", text="We did and then did go.")
    project.act("We did", "merge")
    assert exported() == ["We did and then *did* go. *You* did not. You hid."]
    project.act("We did", "split", at=11)
    project.act("then", "split", at=26)
    assert exported() == ["We did and", "then *did* go. *You* did not.", "You hid."]
    project.revise("I did and *did* leave.\n\n*You* did not. You hid.\n", name="a.md")
    assert exported() == ["I did and *did* leave.", "*You* did not. You hid."]


def test_a_text_that_is_only_saved_in_another_way_is_no_change(project):
    project.change("Marta", text="Zo\u00eb paid.")
    resaved = [TEXTS[0].replace(" ", "\u00a0"), *TEXTS[1:3], "Zoe\u0308 paid. ", *TEXTS[4:]]
    version = revise(project, *resaved)
    assert (version["changed_lines"], version["conflicts"]) == (0, [])
