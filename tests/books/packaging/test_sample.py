from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store import tables
from store.cache.audio import StoredAudio
from store.stages.assembly import Part
from tasks.stages.common.retail_sample import excerpt
from tests.support import ffmpeg
from tests.support.projects import Edited

SHORT = "chapter,text\nOne,The rain fell.\nOne,It rose.\n"


def words_in(path):
    """The stand-in makes one sound for each word."""
    return len(ffmpeg.sounds(path, 0.02).spans)


def test_the_sample_is_five_minutes_of_the_body_from_its_heading(render):
    rows = [
        "Preface,A long preface.,60",
        "Preface,It goes on.,60",
        "Chapter 1,For my mother.,",
        "Chapter 1,Chapter 1,",
        *["Chapter 1,The rain fell.,50"] * 8,
    ]
    book = "\n".join(["chapter,text,pause", *rows])
    job, files = render(book, sample=True, credits=True, title="Fen")
    assert [*files][-2:] == ["03-closing-credits.wav", "retail-sample.wav"]
    assert job["outputs"][-1]["title"] == "Retail sample"
    assert 250 < job["outputs"][-1]["seconds"] <= 300
    assert words_in(files["retail-sample.wav"]) == 2 + 6 * 3
    tags = ffmpeg.probe(files["retail-sample.wav"])["format"]["tags"]
    assert (tags["title"], tags["album"], tags["comment"][:12]) == (
        "Retail sample",
        "Fen",
        "AI narration",
    )


@pytest.mark.parametrize("fields", [{"master": "acx"}, {"format": "m4b", "master": "acx"}])
def test_the_sample_is_mastered_and_follows_a_correction(render, service, fields):
    job, files = render(SHORT, sample=True, **fields)
    assert words_in(files["retail-sample.mp3"]) == 5
    before = job["outputs"][-1]
    assert [limit["passed"] for limit in before["limits"]] == [True] * 8
    assert any("under the minute" in warning for warning in job["warnings"])
    choice = {"action": "correct", "row": 3, "text": "It rose and rose."}
    service.http.post(f"/v1/jobs/{job['id']}/review", json=choice).raise_for_status()
    service.finish_everything()
    after = service.job(job["id"])
    assert (after["output_count"], len(after["outputs"])) == (2, 2)
    assert after["outputs"][-1]["seconds"] == pytest.approx(before["seconds"] + 0.5, abs=0.03)


def test_a_take_that_is_lost_before_binding_is_made_again_for_the_sample(service, tone):
    job_id = service.book(SHORT, sample=True, format="m4b")
    service.worker("cpu").work()
    take = service.rows(tables.takes)[0]
    service.backends.blobs.put(take.blob, BytesIO(bytes(take.size)))
    for _ in range(2):
        service.finish_everything()
    assert (list(service.files(job_id)), len(tone.spoken)) == (["book.m4b", "retail-sample.mp3"], 3)


@given(st.lists(st.tuples(st.sampled_from(["A.", "A,", "“A?”", "a."]), st.integers(1, 90))))
def test_an_excerpt_fits_and_ends_with_a_sentence(drawn):
    parts = [
        Part(n, 500, False, (), StoredAudio("", "", "", 0, 1, seconds), n // 3, source)
        for n, (source, seconds) in enumerate([("A.", 1), ("A.", 1), *drawn, ("A.", 1)])
    ]
    kept = excerpt(parts, 300)
    assert kept == parts[: len(kept)]
    assert sum(part.take.seconds + 0.5 for part in kept) - 0.5 <= 300
    assert kept[-1].source != "A,"
    assert all(part.source != "a." for part in parts[len(kept) :][:1])


def test_a_project_keeps_its_sample_and_credits_when_another_chapter_is_edited(service):
    book = "chapter,text\nOne,The rain fell all day.\nTwo,It rose.\n"
    project = Edited(service, book, sample=True, credits=True)
    service.finish_everything()
    before = service.files(project.first_job)
    project.change("It rose", text="It sank low.")
    after = service.files(project.render())
    assert [*after] == [*before]
    assert [name for name in before if before[name] != after[name]] == ["02-two.wav"]
    project.change("The rain", text="The snow fell all day long.")
    assert service.files(project.render())["retail-sample.wav"] != before["retail-sample.wav"]
