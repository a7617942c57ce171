"""Requests that a release accepted, which a later version must recognise when they come again."""

import io

from PIL import Image

from store import tables
from tests.support.clips import babble, wav_of

BOOK = "chapter,speaker,text\nOne,Ann,Good morning Siobhan.\nOne,Bo,Is it?\nTwo,Ann,Good night.\n"
CLONED = "text,ref_audio,ref_text\nIn her voice.,ann.wav,Guten Tag.\n"
EVERY_JOB_OPTION = {
    "voice": "high",
    "model": "tone",
    "speed": "1.25",
    "seed": "7",
    "language": "en",
    "instructions": "Softly.",
    "extra_params": '{"pitch": 330}',
    "device": "cpu",
    "proof": "false",
    "priority": "3",
    "webhook_url": "http://127.0.0.1:9/hook",  # Nothing here sends webhooks.
    "metadata": '{"shelf": "7"}',
}
EVERY_BOOK_OPTION = EVERY_JOB_OPTION | {
    "format": "m4b",
    "master": "podcast",
    "subtitles": "true",
    "cast": ["Ann=low", "Bo=high"],
    "column": ["text=text"],
    "encoding": "utf-8",
    "chapters": "1-2",
    "keep": "notes",
    "title": "Zoë's Map",
    "author": "Anonymous",
    "book": "map",
    "narrator": "A machine",
    "speak_titles": "true",
}
# These came with 0.2.0.
LATER_BOOK_OPTIONS = {
    "sample_rate": "16000",
    "dialogue_voice": "high",
    "subtitle": "A Tale",
    "series": "Maps",
    "series_number": "2",
    "publisher": "Anonymous",
    "isbn": "978-0-306-40615-7",
    "date": "2026-03",
    "description": "It is short.",
    "copyright": "Public domain",
    "credits": "true",
    "opening_credits": "This is {title}.",
    "closing_credits": "The end.",
    "sample": "true",
    "format": "epub",
}


def record(service):
    """Finishes each request under an idempotency key, and parks a variant of it."""
    Image.new("RGB", (4, 6), "teal").save(cover := io.BytesIO(), "PNG")
    clip = wav_of(babble(1.2, level=0.4))  # It needs no gain, which each processor would round.
    notes = {"cover": cover.getvalue().hex(), "clip": clip.hex()}
    notes["keyed"] = _send_all(service, notes, is_keyed=True)
    service.finish_everything()
    assert {service.job(job)["status"] for job in notes["keyed"].values()} == {"succeeded"}
    notes["parked"] = _send_all(service, notes, seed="11")
    for job_id in notes["parked"].values():
        service.http.post(f"/v1/jobs/{job_id}/park").raise_for_status()
    return notes


def check(service, notes, tone):
    assert _send_all(service, notes, is_keyed=True) == notes["keyed"]

    files = service.rows(tables.outputs)
    again = _send_all(service, notes)
    service.finish_everything()
    for name, job_id in again.items():
        assert job_id != notes["keyed"][name]
        assert service.job(job_id)["status"] == "succeeded"
    assert tone.spoken == []
    # The first release did not tag a book's files as AI narration, so those are written again.
    made = {row.sha256 for row in service.rows(tables.outputs) if row not in files}
    books = [job for job in map(service.job, again.values()) if job["kind"] == "book"]
    assert made <= {
        output["sha256"]
        for job in books
        for output in job["outputs"]
        if output["media_type"].startswith("audio/")
    }

    assert _send_all(service, notes, seed="11") == notes["parked"]


def _send_all(service, notes, *, is_keyed=False, **changes):
    book = {"file": ("map.csv", BOOK)}
    lexicon = {"lexicon": ("names.csv", "word,respelling\nSiobhan,Shivawn\n")}
    cover = {"cover": ("cover.png", bytes.fromhex(notes["cover"]))}
    clip = ("ann.wav", bytes.fromhex(notes["clip"]))
    requests = {
        "plain book": ("books", {}, book),
        "rows": ("books", {"per_row": "true", "format": "mp3", "master": "acx"}, book),
        "every book option": ("books", EVERY_BOOK_OPTION, book | lexicon | cover),
        "cloned rows": ("books", {}, {"file": ("cloned.csv", CLONED), "clips": clip}),
        "plain text": ("jobs", {"input": "Only once."}, None),
        "every text option": ("jobs", EVERY_JOB_OPTION | {"input": "Siobhan!"}, lexicon),
        "cloned text": ("jobs", {"input": "Hello.", "ref_text": "Guten Tag."}, {"ref_audio": clip}),
    }
    requests["later book options"] = ("books", LATER_BOOK_OPTIONS, book)
    job_ids = {}
    for name in notes.get("keyed", requests):  # A record has only what its release accepted.
        route, fields, files = requests[name]
        fields = fields | changes
        body = {"data": fields, "files": files} if files else {"json": fields}
        headers = {"Idempotency-Key": name} if is_keyed else {}
        response = service.http.post(f"/v1/{route}", headers=headers, **body)
        assert response.status_code == 202, (name, response.text)
        job_ids[name] = response.json()["id"]
    return job_ids
