import pytest

from books.packaging.credits import fill_in
from tests.support import ffmpeg

BOOK = "chapter,speaker,text\nFrost,Ann,Go.\nFrost,Narrator,She went.\n,,* * *\nThaw,Ann,Stay.\n"
DETAILS = {"title": "Why Not?", "author": "Ida Finch", "copyright": "© 2024 Ida Finch"}


def script_of(service, book=BOOK, **fields):
    response = service.post_book(book, dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def test_credits_are_chapters_in_the_narrators_voice(service):
    cast = ["Narrator=high", "Ann=low"]
    script = script_of(service, credits=True, cast=cast, **DETAILS)
    opening, *_, closing = script["chapters"]
    assert [(each["number"], each["title"]) for each in script["chapters"]] == [
        (0, "Opening credits"),
        (1, "Frost"),
        (2, "Thaw"),
        (3, "Closing credits"),
    ]
    assert [line["text"] for line in opening["lines"] + closing["lines"]] == [
        "Why Not?",
        "Written by Ida Finch.",
        "This audiobook is read by an AI voice.",
        "This has been Why Not? Written by Ida Finch.",
        "This audiobook was read by an AI voice.",
        "Copyright 2024 Ida Finch.",
        "The end.",
    ]
    assert {line["voice"] for line in opening["lines"] + closing["lines"]} == {"high"}


def test_adding_credits_changes_no_other_file(render):
    plain, _ = render(BOOK, format="flac", **DETAILS)
    job, files = render(BOOK, format="flac", credits=True, **DETAILS)
    assert [*files][::3] == ["00-opening-credits.flac", "03-closing-credits.flac"]
    assert [each["sha256"] for each in job["outputs"][1:3]] == [
        each["sha256"] for each in plain["outputs"]
    ]


def test_an_m4b_of_some_chapters_has_the_credits_too(render):
    _, files = render(BOOK, format="m4b", chapters="1", closing_credits="Bye.", **DETAILS)
    chapters = ffmpeg.probe(files["why-not-001.m4b"])["chapters"]
    titles = [each["tags"]["title"] for each in chapters]
    assert titles == ["Opening credits", "Frost", "Closing credits"]


def test_a_reviewer_can_correct_the_credits(render, service, tone):
    job, _ = render(BOOK, opening_credits="Hello.", closing_credits="Bye.")
    row = service.http.get(f"/v1/jobs/{job['id']}/report").json()["rows"][-1]["row"]
    choice = {"action": "correct", "row": row, "text": "Farewell."}
    service.http.post(f"/v1/jobs/{job['id']}/review", json=choice).raise_for_status()
    service.finish_everything()
    assert tone.spoken[-1] == "Farewell."


def test_the_settings_hold_the_wording_for_each_language(environment, request):
    environment["RHAPSODE_CREDITS__EN__OPENING"] = "Heron Audio presents {title}."
    script = script_of(request.getfixturevalue("service"), credits=True)
    assert script["chapters"][0]["lines"][0]["text"] == "Heron Audio presents book."
    assert any("Give --title" in warning for warning in script["warnings"])


def test_a_detail_is_never_taken_for_a_template():
    details = {"title": "{author}. \\1", "author": "Ida", "series": None}
    template = "{title}. Part of {series}. By Dr. {author}!\n{series}."
    assert list(fill_in(template, details)) == ["{author}. \\1. By Dr. Ida!"]


def test_a_web_address_goes_with_its_sentence():
    template = "Find {series} at www.example.com. The end."
    assert list(fill_in(template, {"series": None})) == ["The end."]


@pytest.mark.parametrize(
    ("book", "fields", "param"),
    [
        (BOOK, {"opening_credits": "By {writer}."}, "opening_credits"),
        (BOOK, {"closing_credits": "By {author}."}, "closing_credits"),
        (BOOK, {"credits": True, "per_row": True}, "credits"),
        ("text\n* * *\n", {"credits": True}, "file"),
        ("text\n<speak><break/></speak>\n", {"credits": True}, "file"),
        ("text,voice\nGo.,nobody\n", {"credits": True}, "file"),
    ],
)
def test_credits_that_cannot_be_said_are_refused(service, book, fields, param):
    error = service.post_book(book, **fields).json()["error"]
    assert (error["param"], len(error.get("errors") or []) <= 1) == (param, True)
