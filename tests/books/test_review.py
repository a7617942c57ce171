"""The report, and a reviewer's choices."""

import csv
import io
from zipfile import ZipFile

import pytest

from store import tables
from store.garbage.blobs import delete_if_unnamed
from tests.support.ear import Ear
from tests.support.harness import book_of, samples_of

KETTLE = "Put the kettle on Marta."
BOOK = f"chapter,text\nOne,Good morning.\nTwo,Sit down. {KETTLE}\nTwo,Sit down. {KETTLE}\n"
MOVED = BOOK.replace("\nTwo,", "\nTwo,A new line.\nTwo,", 1)


@pytest.fixture
def environment(environment):
    return environment | {
        "RHAPSODE_PROOF__MODE": "always",
        "RHAPSODE_OWNER_QUOTAS": '{"busy": {"queued_jobs": 1}}',
    }


@pytest.fixture(autouse=True)
def ear(monkeypatch):
    ear = Ear(monkeypatch)
    ear.slips[KETTLE] = dict.fromkeys(range(3), "Put the kettle on.")
    return ear


def rendered(service, content=BOOK, **fields):
    job_id = service.book(content, **fields)
    service.finish_proofing()
    return job_id


def choose(service, job_id, action, **where):
    return service.http.post(f"/v1/jobs/{job_id}/review", json={"action": action, **where})


def flagged(service, job_id):
    page = service.http.get(f"/v1/jobs/{job_id}/review").json()
    return [(each["row"], each["segment"]) for each in page["data"]]


def report(service, job_id):
    return service.http.get(f"/v1/jobs/{job_id}/report").json()


@pytest.mark.parametrize(
    ("backend", "choice", "said"),
    [
        ("embedded", {"action": "accept"}, []),
        ("embedded", {"action": "retake"}, [KETTLE]),
        ("postgres", {"action": "correct", "text": "Boil the water."}, ["Boil the water."]),
    ],
    ids=["accept", "retake", "correct"],
    indirect=["backend"],
)
def test_a_choice_changes_one_line_and_follows_it_into_the_next_render(service, tone, choice, said):
    job_id = rendered(service)
    assert flagged(service, job_id) == [(3, 2), (4, 2)]
    before, takes, spoken = service.files(job_id), service.rows(tables.takes), len(tone.spoken)

    assert choose(service, job_id, row=4, **choice).status_code == 200
    assert len(service.job(job_id)["outputs"]) == (1 if said else 2)
    service.finish_proofing()
    after = service.files(job_id)
    assert (service.job(job_id)["status"], flagged(service, job_id)) == ("succeeded", [(3, 2)])
    assert tone.spoken[spoken:] == said
    assert [after[name] == before[name] for name in before] == [True, not said]
    assert [chapter.attempt for chapter in service.rows(tables.chapters)] == [1, 1 + len(said)]
    assert {t.sha256 for t in takes} <= {t.sha256 for t in service.rows(tables.takes)}

    assert service.files(rendered(service)) == after
    assert flagged(service, rendered(service, MOVED)) == [(4, 2)]
    assert tone.spoken[spoken:] == [*said, "A new line."]


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_an_accepted_line_can_be_flagged_again_and_keeps_its_take(service, ear, tone):
    ear.slips[KETTLE] = dict.fromkeys(range(9), "Put on.") | {4: "Put the kettle on."}
    job_id = rendered(service)
    choose(service, job_id, "retake", row=4)
    service.finish_proofing()
    files, spoken = service.files(job_id), len(tone.spoken)
    for action, flags in (("accept", [(3, 2)]), ("flag", [(3, 2), (4, 2)])):
        for _ in range(2):
            assert choose(service, job_id, action, row=4).json()["status"] == "succeeded"
            assert flagged(service, job_id) == flags
            row = report(service, job_id)["rows"][2]
            assert [each["choice"] for each in row["segments"]] == [None, action]
    again = rendered(service)
    assert (flagged(service, again), service.files(again)) == ([(3, 2), (4, 2)], files)
    assert len(tone.spoken) == spoken
    assert choose(service, job_id, "flag", row=2).json()["error"]["code"] == "line_passed"


def test_a_choice_that_names_its_take_is_made_once(service):
    job_id = rendered(service)
    heard = {"row": 3, "take": report(service, job_id)["rows"][1]["segments"][1]["take"]}
    assert choose(service, job_id, "retake", **heard).status_code == 200
    service.finish_proofing()
    for action in ("retake", "accept"):
        assert choose(service, job_id, action, **heard).json()["error"]["code"] == "line_changed"


def test_a_choice_belongs_to_one_owners_book_until_it_is_forgotten(service):
    service.become("ann")
    job_id = rendered(service)
    choose(service, job_id, "accept", row=3)
    assert flagged(service, rendered(service, name="draft 2.csv", book="book")) == [(4, 2)]
    assert len(flagged(service, rendered(service, name="other.csv"))) == 2
    service.become("bob")
    assert len(flagged(service, rendered(service))) == 2
    for path in ("report", "report.csv", "review", "takes/0"):
        assert service.http.get(f"/v1/jobs/{job_id}/{path}").status_code == 404
    assert choose(service, job_id, "forget", row=3).status_code == 404
    service.become("ann")
    choose(service, job_id, "forget", row=3)
    assert len(flagged(service, rendered(service))) == 2


def test_a_retake_counts_against_the_quota_unless_an_operator_asks(service):
    service.become("busy", is_admin=True)
    job_id = rendered(service)
    service.say("This fills the quota.")
    assert choose(service, job_id, "retake", row=3).status_code == 429
    assert (service.job(job_id)["status"], service.rows(tables.choices)) == ("succeeded", [])
    assert choose(service, job_id, "accept", row=3).status_code == 200
    service.http.post(f"/admin/jobs/{job_id}/review", data={"action": "retake", "row": "4"})
    assert service.job(job_id)["status"] == "queued"


def test_a_line_with_an_id_keeps_its_choice_wherever_it_goes(service):
    job_id = rendered(service, f"chapter,id,text\nOne,a,{KETTLE}\nOne,b,{KETTLE}\n")
    choose(service, job_id, "accept", row=3)
    swapped = f"chapter,id,text\nUno,b,{KETTLE}\nDos,a,{KETTLE}\n"
    assert flagged(service, rendered(service, swapped)) == [(3, 1)]


def test_in_another_voice_a_correction_holds_and_an_acceptance_does_not(service):
    job_id = rendered(service)
    choose(service, job_id, "accept", row=3)
    choose(service, job_id, "correct", row=4, text="Boil the water.")
    again = rendered(service, voice="high")
    assert flagged(service, again) == [(3, 2)]
    row = report(service, again)["rows"][2]
    assert (row["text"], row["spoken"]) == (f"Sit down. {KETTLE}", "Sit down. Boil the water.")
    assert f"Row 4: {SAID}'Boil the water.'" in service.job(again)["warnings"]


def test_correcting_a_row_that_failed_finishes_its_job(service):
    job_id = rendered(service, book_of("Fine.", "MUTE."))
    assert choose(service, job_id, "accept", row=3).json()["error"]["code"] == "line_failed"
    choose(service, job_id, "correct", row=3, text="Speak.")
    service.finish_proofing()
    assert service.job(job_id)["status"] == "succeeded"


def test_a_choice_that_cannot_be_made_says_why_and_changes_nothing(service):
    job_id = rendered(service, book_of("Sit down. Stand up."))
    for action, where, words in [
        ("retake", {}, "Say which row"),
        ("retake", {"row": 9}, "no spoken row 9"),
        ("retake", {"row": 2, "segment": 3}, "the last is 2"),
        ("retake", {"row": 2, "text": "Go."}, "Send text to correct"),
        ("correct", {"row": 2, "segment": 1}, "Send text to correct"),
        ("correct", {"row": 2, "text": "Go."}, "Say which to correct"),
        ("correct", {"row": 2, "segment": 1, "text": "* * *"}, "no words"),
        ("correct", {"row": 2, "segment": 1, "text": "Sit down."}, "said so already"),
        ("correct", {"row": 2, "segment": 1, "text": "Go on. " * 20}, "up to 100 characters"),
    ]:
        answer = choose(service, job_id, action, **where)
        assert (answer.status_code, words in answer.text) == (400, True), answer.text
    assert (service.job(job_id)["status"], service.rows(tables.choices)) == ("succeeded", [])
    choose(service, job_id, "retake", row=2)
    assert choose(service, job_id, "retake", row=2).json()["error"]["code"] == "line_busy"


def test_accepting_a_page_of_flags_skips_none_of_the_next(service):
    job_id = rendered(service)
    path = f"/v1/jobs/{job_id}/review?limit=1"
    first = service.http.get(path).json()
    choose(service, job_id, "accept", row=first["data"][0]["row"])
    second = service.http.get(f"{path}&cursor={first['next_cursor']}").json()
    assert [each["row"] for each in first["data"] + second["data"]] == [3, 4]
    assert second["next_cursor"] is None


def test_the_report_has_every_row_and_no_formula(service, monkeypatch):
    monkeypatch.setattr("store.proofing.results.SEGMENTS_PER_PAGE", 2)
    content = f'chapter,text\n=Sum,"-Yes; =now. Sit down."\n=Sum,* * *\nTwo,{KETTLE}\n'
    job_id = rendered(service, content)
    text = service.http.get(f"/v1/jobs/{job_id}/report.csv").content.decode("utf-8-sig")
    first, second, left_out, *warnings = csv.DictReader(io.StringIO(text))
    assert (first["chapter"], first["text"]) == ("'=Sum", "'-Yes; =now. Sit down.")
    assert (first["status"], first["score"]) == ("passed", "1.0")
    assert (second["row"], second["status"], second["retakes"]) == ("4", "flagged", "2")
    assert (second["heard"], second["reason"]) == ("Put the kettle on.", "The end is lost.")
    assert (left_out["row"], left_out["status"], left_out["text"]) == ("3", "left_out", "* * *")
    assert [each["reason"] for each in warnings] == service.job(job_id)["warnings"]
    assert (first["file"], first["start_seconds"], second["file"]) == (
        "01-sum.wav",
        "0.0",
        "02-two.wav",
    )
    assert float(second["end_seconds"]) == pytest.approx(len(KETTLE) / 100, abs=0.011)
    with ZipFile(io.BytesIO(service.http.get(f"/v1/jobs/{job_id}/zip").content)) as archive:
        assert archive.read("report.csv").decode("utf-8-sig") == text
    assert [len(row["segments"]) for row in report(service, job_id)["rows"]] == [2, 1]


def test_the_review_page_plays_a_flagged_line_beside_its_diff(service, ear, tone):
    job_id = service.say("Put the <q>kettle on Marta.")  # A book's review is in the editor.
    service.worker("cpu").work()
    ear.slips[tone.spoken[0]] = dict.fromkeys(range(3), "<i>Put the kettle on.")
    service.finish_proofing()
    page = service.http.get(f"/admin/jobs/{job_id}/review").text
    assert "<del>Marta</del>" in page
    assert "<q>" not in page
    assert "<i>" not in page
    [chapter] = service.files(job_id).values()
    take = service.http.get(f"/admin/jobs/{job_id}/takes/0").content
    assert samples_of(take)[0].tolist() == samples_of(chapter)[0].tolist()
    part = service.http.get(f"/v1/jobs/{job_id}/takes/0", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, take[10:20])
    form = {"action": "accept", "row": "", "segment": "1"}
    assert service.http.post(f"/admin/jobs/{job_id}/review", data=form).status_code == 200
    assert "Nothing is flagged" in service.http.get(f"/admin/jobs/{job_id}/review").text
    assert "Accepted" in service.http.get(f"/admin/jobs/{job_id}/review?show=reviewed").text


NAMES = "word,respelling\nMarta,Mahrtah\n"
SAID = "said as it was corrected in review: "


def spoken_in(service, content, **fields):
    script = service.post_book(content, dry_run=True, **fields).json()
    lines = [line["spoken"] for chapter in script["chapters"] for line in chapter["lines"]]
    return lines, script["warnings"]


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_a_choice_does_not_cross_to_another_title_unless_the_book_is_named(service):
    book = book_of("Chapter one")
    ferry = rendered(service, book, title="The Ferry")
    choose(service, ferry, "correct", row=2, text="The Ferry, part one").raise_for_status()
    corrected = ["The Ferry, part one"], [f"Row 2: {SAID}'The Ferry, part one'"]

    assert spoken_in(service, book, title="THE FERRY") == corrected
    assert spoken_in(service, book, title="The Lamp", book="book") == corrected
    lines, [warning] = spoken_in(service, book, title="The Lamp")
    assert lines == ["Chapter one"]
    assert "'the ferry'" in warning
    assert "--book" in warning

    lamp = rendered(service, book, title="The Lamp")
    choose(service, lamp, "correct", row=2, text="The Lamp, part one").raise_for_status()
    assert spoken_in(service, book, title="The Ferry") == corrected
    choose(service, lamp, "forget", row=2).raise_for_status()
    assert spoken_in(service, book, title="The Ferry") == corrected

    renamed = rendered(service, book, title="The Night Ferry", book="book")
    choose(service, renamed, "forget", row=2).raise_for_status()
    assert spoken_in(service, book, title="The Ferry") == (["Chapter one"], [])


def test_a_correction_goes_through_the_lexicon_now_and_in_later_renders(service, tone):
    book = book_of("Sit down. Put the cattle on Marta.")
    job_id = rendered(service, book, lexicon=NAMES)
    delete_if_unnamed(
        service.db, service.backends.blobs, [service.rows(tables.jobs)[0].lexicon_blob]
    )
    choose(service, job_id, "correct", row=2, segment=2, text=KETTLE).raise_for_status()
    service.finish_proofing()
    assert tone.spoken[-1] == "Put the kettle on Mahrtah."

    lines, warnings = spoken_in(service, book, lexicon=NAMES.replace("Mahrtah", "Murta"))
    assert lines == ["Sit down. Put the kettle on Murta."]
    assert warnings == [f"Row 2: {SAID}'Put the kettle on Murta.'"]
