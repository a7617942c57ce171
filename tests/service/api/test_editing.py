"""The routes behind the editor."""

import csv
import io
from pathlib import Path

import pytest

from books.editing import surveys
from models.audio.samples import Audio
from models.engines import generated_reference
from store import tables
from tests.support.clips import RATE, babble, wav_of
from tests.support.harness import book_of, samples_of, working
from tests.support.projects import Edited
from tests.support.tone import MimicEntry

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

BOOK = """chapter,speaker,text
One,,The lamps were lit. We met Aoibh there.
One,Ann,“Who’s there?”
One,Bob,Nobody.
Two,ann,Ask for Aoibh again.
Two,,It was dark.
Three,,The end.
"""


@pytest.fixture
def project(service):
    project = Edited(service, BOOK, cast="Ann=high", language="en")
    service.finish_proofing()
    return project


def states(project):
    return [(each["state"], each["changed_lines"]) for each in project.get("/overview")["chapters"]]


def checks(project):
    return [(each["kind"], each["word"] or each["text"]) for each in project.get("/checks")["data"]]


def post(project, part, method="POST", **fields):
    return project.http.request(method, project.path + part, json=fields).raise_for_status().json()


@on_every_database
def test_the_script_has_each_sentence_with_the_take_of_its_last_render(project, service):
    project.change("The lamps", text="The lamps were out. We met Aoibh there.")
    page = project.get("/script", chapter=1)
    first, second, _ = page["data"]
    assert [(s["text"], bool(s["rendered"])) for s in first["sentences"]] == [
        ("The lamps were out. ", False),
        ("We met Aoibh there.", True),
    ]
    [reported] = service.http.get(f"/v1/jobs/{project.first_job}/report").json()["rows"][1][
        "segments"
    ]
    assert second["sentences"][0]["rendered"] == reported
    assert (first["changed"], second["changed"], second["spoken_by"]) == (True, False, "high")
    alone = project.get("/script", line=second["id"], limit=1)
    assert (alone["offset"], alone["total"], alone["data"]) == (1, 3, [second])


def test_an_audition_makes_the_take_that_the_render_uses_and_leaves_no_job(project, service, tone):
    audition = f"{project.url('Nobody')}/audition"
    with working(service):
        tried = service.http.post(audition, json={"text": "Me. Only me.", "sentence": 2})
        assert tried.headers["X-Sentence-Count"] == "2"
        assert len(samples_of(tried.content)[0]) > 0
        assert "Nobody." in project.texts()
        refused = service.http.post(audition, json={"text": "MUTE."})
        assert "There are no sounds" in refused.json()["error"]["message"]
    assert service.http.post(audition, json={"sentence": 2}).status_code == 400
    assert [job.id for job in service.rows(tables.jobs)] == [project.first_job]
    project.change("Nobody", text="Me. Only me.")
    project.render()
    assert tone.spoken.count("Only me.") == 1


@on_every_database
def test_a_sign_off_holds_until_its_chapter_sounds_different(project, service):
    def signed_in_report(job_id):
        report = service.http.get(f"/v1/jobs/{job_id}/report").json()
        return [(each["chapter"], each["by"]) for each in report["sign_offs"]]

    heard = project.get("/overview")["chapters"][1]["audio"]
    for number in (1, 2, 3):
        post(project, f"/chapters/{number}/sign-off", "PUT", by="=Ida")
    project.render(format="flac")
    assert states(project) == [("signed_off", 0)] * 3

    project.change("It was dark", pause=2)
    post(project, "/speakers", "PATCH", speaker="Bob", voice="high")
    assert states(project) == [("changed", 1), ("changed", 1), ("signed_off", 0)]
    assert service.http.put(f"{project.path}/chapters/2/sign-off").status_code == 409
    job_id = project.render()
    assert states(project) == [("ready", 0), ("ready", 0), ("signed_off", 0)]
    late = service.http.put(f"{project.path}/chapters/2/sign-off", json={"audio": heard})
    assert late.json()["error"]["code"] == "chapter_changed"

    assert signed_in_report(job_id) == [("Three", "=Ida")]
    assert len(signed_in_report(project.first_job)) == 3
    table = service.http.get(f"/v1/jobs/{job_id}/report.csv").content.decode("utf-8-sig")
    [row] = [row for row in csv.DictReader(io.StringIO(table)) if row["status"] == "signed_off"]
    assert (row["chapter"], row["reason"][:21]) == ("Three", "Signed off by =Ida at")
    service.http.delete(f"{project.path}/chapters/3/sign-off").raise_for_status()
    assert signed_in_report(job_id) == []


@on_every_database
def test_checks_come_in_reading_order_and_go_once_they_are_settled(service):
    texts = "Fine. HUSH a.", "We met Aoibh.", "MUTE b.", "So did Aoibh."
    project = Edited(service, book_of(*texts), language="en")
    service.finish_proofing()
    note = project.act("So did", "notes", text="Too quick.")
    assert checks(project) == [
        ("flagged", "HUSH a."),
        ("name", "Aoibh"),
        ("failed", "MUTE b."),
        ("note", ""),
    ]
    assert states(project) == [("failed", 0)]
    [name] = project.get("/checks", kind="name")["data"]
    assert "2 times" in name["message"]

    service.http.put(f"{project.path}/checks/{name['id']}/dismissal").raise_for_status()
    review = {"action": "accept", "row": 2}
    service.http.post(f"/v1/jobs/{project.first_job}/review", json=review).raise_for_status()
    project.change("MUTE", text="Raised.")
    assert service.http.delete(f"{project.path}/notes/{note['id']}").json() == note
    assert checks(project) == []


def test_a_note_follows_its_words_when_their_line_is_merged(project):
    project.act("Nobody", "notes", text="Too quick.")
    merged = project.act("“Who", "merge")
    assert [each["line"] for each in project.get("/checks", kind="note")["data"]] == [merged["id"]]


def test_another_take_is_of_one_sentence_and_stays_with_its_words(project, service, tone):
    def sentences(number=0):
        return project.get("/script")["data"][number]["sentences"]

    def audition(**fields):
        url = f"{project.url('The lamps')}/audition"
        return service.http.post(url, json={"sentence": 2, **fields}).raise_for_status().content

    kept, retaken = sentences()
    takes = {retaken["id"]: 3}
    with working(service):
        heard = audition(takes=takes)
        assert len({audition(), audition(takes={retaken["id"]: 2}), heard}) == 3
    assert project.change("The lamps", takes=takes)["takes"] == takes
    assert [bool(each["rendered"]) for each in sentences()] == [True, False]

    project.act("The lamps", "split", at=len(kept["text"]))
    project.change("The lamps", takes=None)
    project.act("The lamps", "merge")
    project.revise(service.http.get(f"{project.path}/export").content)
    spoken = len(tone.spoken)
    job_id = project.render()
    assert len(tone.spoken) == spoken
    assert sentences()[0]["take"] == kept["take"]
    assert service.http.get(f"/v1/jobs/{job_id}/takes/1").content == heard
    assert service.http.patch(project.url("The"), json={"takes": {"1": 2}}).status_code == 400


def test_a_chapter_in_an_invented_voice_is_heard_as_rendered_and_signed_off(
    use_mimic, service, tone, monkeypatch
):
    monkeypatch.setattr(MimicEntry, "invents_voices", True)
    monkeypatch.setattr(generated_reference, "say", lambda *_: Audio(babble(2), RATE))
    # The book's start chooses the language of the voice's sample, for every chapter.
    project = Edited(service, "chapter,text\nA,Привет.\nB,Alone.\n", model="mimic")
    service.finish_everything()
    assert states(project) == [("ready", 0)] * 2
    post(project, "/chapters/2/sign-off", "PUT")

    [sentence] = project.get("/script", chapter=2)["data"][0]["sentences"]
    project.change("Alone", takes={sentence["id"]: 2})
    with working(service):
        service.http.post(f"{project.url('Alone')}/audition").raise_for_status()
    project.render()
    assert (len(tone.encoded), tone.spoken.count("Alone.")) == (1, 2)


def test_a_retake_in_review_is_no_change_to_the_project(project, service):
    review = {"action": "retake", "row": 4}
    service.http.post(f"/v1/jobs/{project.first_job}/review", json=review).raise_for_status()
    service.finish_proofing()
    assert states(project) == [("ready", 0)] * 3
    assert project.get("/script")["data"][2]["sentences"][0]["rendered"]["retakes"] == 1


def test_a_word_is_fixed_in_the_book_or_in_a_stored_lexicon(project, service):
    def spoken():
        return project.get("/script", chapter=2)["data"][0]["sentences"][0]["spoken"]

    project.change("The end", text='The end of <sub alias="Nee">Aoibh</sub>.')
    project.render()
    line = project.lines()[0]["id"]
    assert project.get("/pronunciation", word="Aoibh", line=line) == {
        "line_count": 2,
        "readings": [],
        "fix": None,
    }
    assert (
        post(project, "/pronunciation", "PUT", word="Aoibh", respelling="Neev")["line_count"] == 2
    )
    assert spoken() == "Ask for Neev again."
    assert states(project) == [("changed", 1), ("changed", 1), ("ready", 0)]
    project.render()
    assert not project.get("/overview")["needs_render"]

    for respelling in ("Neeve", "Nee-iv"):
        post(
            project, "/pronunciation", "PUT", word="Aoibh", respelling=respelling, lexicon="Series"
        )
        assert spoken() == f"Ask for {respelling} again."
    assert project.get("/pronunciation", word="Aoibh", line=line)["fix"]["lexicon"] == "Series"
    removed = post(project, "/pronunciation", "PUT", word="Aoibh", lexicon="Series")
    assert removed["previous"]["respelling"] == "Nee-iv"
    assert spoken() == "Ask for Aoibh again."
    wrong = service.http.put(f"{project.path}/pronunciation", json={"word": "a", "ipa": "1"})
    assert "is not IPA" in wrong.json()["error"]["message"]


def test_speakers_are_renamed_and_merged_and_that_can_be_undone(project, service):
    def cast():
        return [
            (e["speaker"], e["line_count"], e["voice"]) for e in project.get("/speakers")["data"]
        ]

    before = cast()
    assert before == [(None, 3, "low"), ("Ann", 2, "high"), ("Bob", 1, "low")]
    renamed = post(project, "/speakers", "PATCH", speaker="ANN", name="Anne")
    assert cast()[1] == ("Anne", 2, "high")
    merged = post(project, "/speakers", "PATCH", speaker="Bob", name="Anne")
    assert cast() == [(None, 3, "low"), ("Anne", 3, "high")]
    for change in (merged, renamed):
        post(project, "/speakers", "PATCH", **change["undo"])
    assert cast() == [before[0], ("ANN", 2, "high"), before[2]]
    unknown = service.http.patch(f"{project.path}/speakers", json={"speaker": "Cy", "name": "Bob"})
    assert unknown.status_code == 400


def test_search_ignores_case_quotation_marks_and_markup(project):
    project.change("It was dark", text="It was _very_  dark.")
    for wanted, found in (("\"who's", "“Who’s"), ("very dark", "very  dark"), (".*", None)):
        matches = project.get("/search", q=wanted)["data"]
        assert [each["match"] for each in matches] == [found] * bool(found)
    page = project.get("/search", q="aoibh", limit=1)
    rest = project.get("/search", q="aoibh", cursor=page["next_cursor"])
    assert (page["total"], rest["data"][0]["before"]) == (2, "Ask for ")


def test_a_long_book_is_surveyed_in_steps_and_an_edit_costs_one_chapter(project, monkeypatch):
    monkeypatch.setattr(surveys, "SECONDS_PER_REQUEST", 0)
    last = project.get("/chapters")["data"][2]["id"]
    first = project.get("/overview", first=last)
    assert [each["state"] for each in first["chapters"]] == ["unknown", "unknown", "ready"]
    assert [project.get("/overview")["is_complete"] for _ in range(2)] == [False, True]
    project.change("The end", speed=2)
    assert project.get("/overview")["is_complete"]


def test_the_text_is_shown_although_the_options_cannot_be_used(service):
    service.http.put("/v1/lexicons/Gone", files={"file": ("a.csv", "a,b")}).raise_for_status()
    project = Edited(service, book_of("One.", "Two."), stored_lexicon="Gone")
    service.http.delete("/v1/lexicons/Gone").raise_for_status()
    line = project.get("/script")["data"][0]
    assert (line["text"], line["sentences"]) == ("One.", [])
    assert "no stored lexicon" in line["error"]
    assert checks(project) == [("failed", "One.")]


def test_a_full_cast_is_shown_as_rendered_and_a_renamed_guess_stays_a_guess(service):
    story = Path("examples/the-lamp-room.md").read_text(encoding="utf-8")
    story += '\n\n"Who is there?" said Ida.\n\n"A friend," said Tom.\n\n"Come in, then."\n'
    project = Edited(service, story, name="story.md", full_cast=True, cast="Tom=high")
    service.finish_proofing()
    assert {state for state, _ in states(project)} == {"ready"}
    before = {each["id"]: each["speaker_confidence"] for each in project.lines()}
    renamed = post(project, "/speakers", "PATCH", speaker="Tom", name="Thomas")
    assert {each["id"]: each["speaker_confidence"] for each in project.lines()} == before
    [line] = [each for each in project.lines() if each["text"].startswith('"A friend')]
    [shown] = project.get("/script", line=line["id"], limit=1)["data"]
    assert (shown["speaker"], shown["spoken_by"], shown["continues"]) == ("Thomas", "high", True)
    assert project.change('"A friend', speaker="Thomas")["speaker_confidence"] is None
    post(project, "/speakers", "PATCH", **renamed["undo"])
    assert project.get("")["cast"] == {"Tom": "high"}


def test_replacing_a_voice_changes_the_lines_that_it_says(use_mimic, service):
    def add_voice(seconds):
        voice = {"name": "Ida", "consent": "Given", "ref_text": "Some words."}
        clip = {"audio_sample": ("a.wav", wav_of(babble(seconds)))}
        service.http.post("/v1/audio/voices", data=voice, files=clip).raise_for_status()
        service.finish_everything()

    add_voice(2)
    project = Edited(service, "speaker,text\nAnn,One.\n,Two.\n", cast="Ann=Ida")
    service.finish_everything()
    assert states(project) == [("ready", 0)]
    add_voice(3)
    assert states(project) == [("changed", 1)]
    with working(service):
        assert service.http.post(f"{project.url('One')}/audition").status_code == 200


def test_the_narration_and_the_one_voice_of_all_dialogue_can_be_recast(service):
    project = Edited(service, 'He said, "Come in."', name="a.txt", dialogue_voice="high")
    post(project, "/speakers", "PATCH", speaker="Unknown", voice="low")
    post(project, "/speakers", "PATCH", speaker="Narrator", voice="high")
    assert [each["spoken_by"] for each in project.get("/script")["data"]] == ["high", "low"]
    assert checks(project) == []
