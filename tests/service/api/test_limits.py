"""The limits that depend on who else is there, and their table. tests/fuzzing tries the rest."""

import asyncio
import re

import httpx2
import pytest

from configs import limits
from configs.limits import MB
from configs.loading import load_settings
from rhapsode_schema import fields
from service.api import body_limit
from service.api.app import create_app
from tests.support.commands import ROOT

# What each row's figures stand for, in order. Capitals are in configs/limits.py, after `MAX_`.
TABLE = {
    "Request body, with uploads": "body_mb",
    "Bodies in one API process": "BODIES_IN_HAND",
    "Silence within a body": "BODY_SILENCE_SECONDS",
    "JSON": "JSON_VALUES JSON_DEPTH",
    "Form": "FORM_PARTS CAST",
    "`metadata`, `extra_params`": "OBJECT_BYTES OBJECT_DEPTH",
    "Names; other fields and cells": "NAME_CHARACTERS NOTE_CHARACTERS",
    "A book's description": "DESCRIPTION_CHARACTERS",
    "An owner's long polls and streams": "open_requests",
    "Books being read": "books_at_once",
    "Job": "CHARACTERS ROWS SENTENCES",
    "Row, paragraph or `input`": "ROW_CHARACTERS ROW_DELIMITERS",
    "A project's line, as edited": "EDITED_CHARACTERS",
    "A project's notes": "PROJECT_NOTES",
    "Text as spoken": "SPOKEN_GROWTH",
    "Pauses": "PAUSE_SECONDS SILENCE_MINUTES PAUSED_HOURS",
    "CSV or text": "LINES COLUMNS",
    "Markdown": "MARKDOWN_MARKS MARKDOWN_DEPTH",
    "Any ZIP format, unpacked": "ARCHIVE_ENTRIES UNPACKED_BYTES UNQUESTIONED_BYTES EXPANSION",
    "XML, HTML or SSML": "PAGE_BYTES ELEMENTS DEPTH ATTRIBUTES",
    "EPUB": "EPUB_ELEMENTS STYLE_COMPARISONS LEFT_OUT",
    "DOCX or ODT": "DOCUMENT_ELEMENTS",
    "PDF": "PDF_PAGES PDF_MEMORY_BYTES PDF_SECONDS_PER_MB PDF_SECONDS",
    "An EPUB whose own pages are kept": "METADATA_ELEMENTS",
    "Style sheets": "STYLE_BYTES",
    "Workbook": "SHEETS SHEET_CHARACTERS WORKBOOK_ELEMENTS WORKBOOK_STYLE_ELEMENTS",
    "A batch's manifest or folder": "MANIFEST_ROWS MANIFEST_BYTES",
    "Cover": "COVER_BYTES COVER_PIXELS",
    "Lexicon": "LEXICON_BYTES LEXICON_ENTRIES LEXICON_FORMS",
    "A book whose speakers are found": "CAST_CHARACTERS",
    "Cast file": "CAST_FILE_BYTES CAST_SPEAKERS",
    "Clip": "reference_mb",
    "Clip, decoded": "CLIP_SECONDS CLIP_SAMPLES CLIP_FRAMES",
    "A book's clips": "CLIPS CLIPS_FETCH_SECONDS",
    "Errors; warnings": "LISTED_FAULTS LISTED_WARNINGS",
}
JSON = {"Content-Type": "application/json"}


def test_the_table_in_the_docs_has_every_limit_with_its_value():
    settings = load_settings(environ={}).limits.model_dump()
    values = {
        name[4:]: value
        for name, value in (vars(limits) | vars(fields)).items()
        if name.startswith("MAX_")
    }
    values |= {name: value * MB ** name.endswith("_mb") for name, value in settings.items()}
    page = (ROOT / "docs/reference/limits.md").read_text()
    rows = re.findall(r"^\| (.+?) \| (\d.*?) \|(.*?)\| .+ \|$", page, re.MULTILINE)
    assert [what for what, *_ in rows] == list(TABLE)
    assert sorted(" ".join(TABLE.values()).split()) == sorted(values)
    units = {" MB": MB, " KB": 1024, "": 1}
    for what, default, setting in rows:
        figures = re.findall(r"(\d[\d,]*)( [KM]B)?", default)
        stated = [int(number.replace(",", "")) * units[unit] for number, unit in figures]
        assert stated == [values[name] for name in TABLE[what].split()], what
        assert setting.strip() == f"`limits.{TABLE[what]}`" * (TABLE[what] in settings)


@pytest.fixture
def cramped(environment):
    environment["RHAPSODE_LIMITS"] = '{"body_mb": 0.1, "open_requests": 1}'


def run(backends, visit):
    async def with_client():
        transport = httpx2.ASGITransport(create_app(backends, is_private=True))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
            await visit(http)

    asyncio.run(with_client())


def test_one_long_poll_too_many_is_a_429_until_another_ends(cramped, backends):
    async def visit(http):
        job = (await http.post("/v1/jobs", json={"input": "Hello."})).headers["Location"]
        polls = [asyncio.create_task(http.get(f"{job}?wait=300")) for _ in range(2)]
        (refused,), (waiting,) = await asyncio.wait(polls, return_when=asyncio.FIRST_COMPLETED)
        for response in (refused.result(), await http.get(f"{job}/events")):
            assert (response.status_code, response.headers["Retry-After"]) == (429, "5")
            assert "limits.open_requests" in response.text
        assert (await http.get(job)).status_code == 200
        await http.post(f"{job}/cancel")
        assert (await waiting).json()["status"] == "cancelled"
        assert (await http.get(f"{job}/events")).status_code == 200

    run(backends, visit)


def test_a_large_body_is_a_429_while_too_many_are_in_hand(cramped, backends):
    async def visit(http):
        sent, release = asyncio.Semaphore(0), asyncio.Event()

        async def unfinished():
            yield b" " * 100_000
            sent.release()
            await release.wait()

        held = [
            asyncio.create_task(http.post("/v1/jobs", content=unfinished(), headers=JSON))
            for _ in range(limits.MAX_BODIES_IN_HAND)
        ]
        for _ in held:
            await sent.acquire()
        large = {"input": "Hello." + " " * 90_000}
        assert (await http.post("/v1/jobs", json=large)).status_code == 429
        assert (await http.post("/v1/jobs", json={"input": "Hello."})).status_code == 202
        release.set()
        await asyncio.wait(held)
        assert (await http.post("/v1/jobs", json=large)).status_code == 202

    run(backends, visit)


def test_a_body_that_stops_coming_is_a_408(backends, monkeypatch):
    monkeypatch.setattr(body_limit, "MAX_BODY_SILENCE_SECONDS", 0.01)

    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    async def visit(http):
        assert (await http.post("/v1/jobs", content=stalled(), headers=JSON)).status_code == 408

    run(backends, visit)
