import json

import pytest

from store import tables
from tests.support.harness import book_of

BOOK = book_of("Zorvane came in 1864.", "Nobody looked up.", "Quillick greeted Zorvane.")
LEXICON = "word,respelling\nZorvane,zor-vayn\n"


@pytest.fixture(autouse=True)
def _tone_is_given_words(environment):
    engine = json.loads(environment["RHAPSODE_ENGINES__TONE"]) | {"normalise": True}
    environment["RHAPSODE_ENGINES__TONE"] = json.dumps(engine)


def dry_run(service, book, **fields):
    response = service.post_book(book, dry_run=True, language="en", **fields)
    assert response.status_code == 200, response.text
    return response.json()


def test_changing_an_entry_renders_only_the_lines_that_use_it(service, tone):
    service.book(BOOK, lexicon=LEXICON, language="en")
    service.finish_everything()
    edited = LEXICON.replace("zor-vayn", "zor-vah-nay") + "Unused,never\n"
    script = dry_run(service, BOOK, lexicon=edited)
    assert (script["cached_segments"], script["segments"]) == (1, 3)
    assert script["render_seconds"] is not None
    assert dry_run(service, BOOK, lexicon=LEXICON)["render_seconds"] == 0

    service.book(BOOK, lexicon=edited, language="en")
    service.finish_everything()
    assert tone.spoken[3:] == [
        "zor-vah-nay came in eighteen sixty-four.",
        "Quillick greeted zor-vah-nay.",
    ]


def test_a_lexicon_can_be_uploaded_or_sent_as_text_and_a_bad_one_is_refused(service):
    form = {"input": (None, "Zorvane"), "lexicon": ("names.csv", LEXICON)}
    assert service.http.post("/v1/jobs", files=form).status_code == 202
    service.say("Zorvane", lexicon=LEXICON)
    segments = service.rows(tables.segments)
    assert [(each.source, each.text) for each in segments] == [("Zorvane", "zor-vayn")] * 2

    refused = service.http.post("/v1/jobs", json={"input": "Hi", "lexicon": "names.csv"})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "lexicon")


def test_a_dry_run_counts_the_cast_and_the_names_that_need_an_entry(service):
    book = "speaker,text\nAnn,Zorvane met Quillick.\nAnn,Elizabeth saw Zorvane's dog.\n,Go.\n"
    script = dry_run(service, book, cast="Ann=high")
    assert script["cast"] == [
        {"speaker": "Ann", "voice": "high", "lines": 2, "is_set_by_rows": False},
        {"speaker": None, "voice": "low", "lines": 1, "is_set_by_rows": False},
    ]
    assert script["render_seconds"] is None
    names = [{"name": "Zorvane", "count": 2}, {"name": "Quillick", "count": 1}]
    assert script["unknown_names"] == names
    assert dry_run(service, book, lexicon=LEXICON)["unknown_names"] == names[1:]


def test_rows_of_symbols_become_pauses_and_are_listed(service, settings):
    job = service.book(book_of("She left.", "* * *", "?!", "🎉", "◆◇ Dawn came."))
    segments = service.rows(tables.segments)
    assert [(each.text, each.pause_after_ms) for each in segments] == [
        ("She left.", settings.pauses.scene * 1000),
        ("Dawn came.", 0),
    ]
    warnings = service.job(job)["warnings"]
    assert [warning.partition(":")[0] for warning in warnings] == ["Rows 3, 4, 5", "Row 6"]


def test_ssml_sets_the_pauses_voices_and_speeds_of_segments(service):
    service.say(
        '<speak><break time="1s"/>Wait<break time="250ms"/> for <sub alias="Doctor">Dr</sub> Li. '
        '<voice name="high">I <prosody rate="50%">will</prosody>.</voice></speak>',
        speed=1.5,
    )
    assert service.rows(tables.chapters)[0].lead_in_ms == 1000
    assert [
        (each.source, each.text, each.voice, each.manner["speed"], each.pause_after_ms)
        for each in service.rows(tables.segments)
    ] == [
        ("Wait", "Wait", "low", 1.5, 250),
        ("for Dr Li.", "for Doctor Li.", "low", 1.5, 200),
        ("I", "I", "high", 1.5, 67),
        ("will.", "will.", "high", 0.75, 0),
    ]


def test_bad_ssml_is_refused_with_its_row_or_its_field(service):
    rows = "Fine.", "<break time='soon'/>", "<voice name='nobody'>Hi</voice>"
    errors = service.post_book(book_of(*rows)).json()["error"]["errors"]
    assert [(error["row"], error["column"]) for error in errors] == [(3, "text"), (4, "voice")]

    response = service.http.post("/v1/jobs", json={"input": "<prosody rate='900%'>Hi</prosody>"})
    error = response.json()["error"]
    assert (response.status_code, error["param"]) == (400, "input")
    assert "speed 9" in error["message"]


def test_a_prompt_that_is_only_a_key_says_its_name(service):
    script = dry_run(service, "id,text\nhash,#\nstar,*\n", per_row=True)
    assert [each["lines"][0]["spoken"] for each in script["chapters"]] == ["pound", "star"]
