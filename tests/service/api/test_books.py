from itertools import groupby

import pytest

from store import tables
from tests.support.harness import book_of, samples_of


def rhythm(service, book, **fields):
    """The one file's runs of sound and silence, in milliseconds. Silence is negative."""
    job_id = service.book(book, **fields)
    service.finish_everything()
    [wav] = service.files(job_id).values()
    samples, rate = samples_of(wav)
    runs = groupby(samples != 0)
    return [round(len(list(run)) * 1000 / rate) * (1 if sound else -1) for sound, run in runs]


def script_of(service, book, **fields):
    response = service.post_book(book, dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def voices_of(script):
    return [line["voice"] for chapter in script["chapters"] for line in chapter["lines"]]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("One. Two.,\nSix.,", [40, -300, 40, -700, 40]),
        ('"One.\n\nTwo.",', [40, -700, 40]),
        ("One.,\n* * *,\n?!,\nTwo.,", [40, -1800, 40]),
        ("* * *,\nOne.,\n* * *,", [40]),
        ("One.,0\nTwo.,250ms", [80, -250]),
        (',1\nOne.,"0,5"\n,2\nTwo.,', [-1000, 40, -2500, 40]),
        ("One.,0.3\n* * *,\nTwo.,", [40, -1800, 40]),
        ("One.,\n* * *,4\nTwo.,", [40, -4000, 40]),
    ],
)
def test_pauses(service, rows, expected):
    assert rhythm(service, f"text,pause\n{rows}\n") == expected


def test_speed_shortens_natural_pauses_but_not_those_asked_for(service):
    book = "text,pause,speed\nOne. Two.,1,\nSix.,,1\n"
    assert rhythm(service, book, speed=2) == [20, -150, 20, -1000, 40]


def test_voices_of_different_rates_share_a_chapter_at_the_higher(service):
    job_id = service.book("voice,text\nlow,One.\nhigh,Two.\n")
    service.finish_everything()
    samples, rate = samples_of(service.files(job_id)["01-book.wav"])
    assert (rate, len(samples)) == (16000, 16 * (40 + 700 + 40))


def test_symbols_never_reach_the_engine_and_are_listed(service, tone):
    job_id = service.book(book_of("She left.", "* * *", "🎉", "Dawn came."))
    service.finish_everything()
    assert tone.spoken == ["She left.", "Dawn came."]
    assert service.job(job_id)["warnings"] == ["Rows 3, 4: only symbols, read as a pause."]


def test_every_fault_comes_back_at_once_and_nothing_is_queued(service):
    response = service.post_book(
        "speaker,voice,model,speed,seed,pause,text\n"
        ",,,,,,Fine.\n"
        ",nobody,,fast,1.5,soon,Four faults.\n"
        ",,nothing,0,,,A model.\n"
        ",,,9,99999999999999999999,,Out of range.\n"
        "Ann,,,,,,\n"
        ',,,,,,"Never closed.\n'
        ",,,,,,One,two.\n"
    )
    assert response.status_code == 400
    error = response.json()["error"]
    assert "11 errors" in error["message"]
    assert sorted((fault["row"], fault["column"]) for fault in error["errors"]) == [
        (3, "pause"), (3, "seed"), (3, "speed"), (3, "voice"), (4, "model"), (4, "speed"),
        (5, "seed"), (5, "speed"), (6, "text"), (7, "text"), (8, "text"),
    ]  # fmt: skip
    assert service.rows(tables.jobs) == []
    assert service.backends.dispatcher.depth("cpu") == 0


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"voice": "nobody"}, "voice"),
        ({"cast": "Ann=nobody"}, "cast"),
        ({"cast": "Ann"}, "cast"),
        ({"cast": ["Ann=low", "ann=high"]}, "cast"),
        ({"metadata": "{"}, "metadata"),
        ({"extra_params": '{"pitch": "x"}'}, "extra_params"),
        ({"format": "midi"}, "format"),
        ({"vioce": "low"}, "vioce"),
    ],
)
def test_a_bad_option_is_one_fault_and_not_one_for_each_row(service, fields, param):
    error = service.post_book(book_of("One.", "Two."), **fields).json()["error"]
    assert (error["param"], error["errors"]) == (param, [])


def test_a_second_file_is_refused_and_not_dropped(service):
    files = [("file", (name, book_of("Hello."))) for name in ("a.csv", "b.csv")]
    assert service.http.post("/v1/books", files=files).json()["error"]["param"] == "file"


@pytest.mark.parametrize("content", ["", "text\n", "text\n***\n", "Once upon a time.\n"])
def test_a_file_with_nothing_to_say_is_refused(service, content):
    response = service.post_book(content)
    assert (response.status_code, response.json()["error"]["param"]) == (400, "file")


@pytest.mark.parametrize("cast", [["ann=high", "Zed=low"], '{"ann": "high", "Zed": "low"}'])
def test_a_rows_voice_beats_the_cast_which_beats_the_jobs(service, cast):
    book = "speaker,voice,text\nAnn:,,A.\n ANN ,low,B.\nBob,,C.\nCy,,D.\nBob,,E.\n,,F.\n"
    script = script_of(service, book, cast=cast, voice="absent")
    assert voices_of(script) == ["high", "low", "absent", "absent", "absent", "absent"]
    uncast, unused = script["warnings"]
    assert "'Bob', 'Cy'" in uncast
    assert "'Zed'" in unused
    assert service.rows(tables.jobs) == []


def test_a_row_can_choose_another_engine(environment, request):
    environment["RHAPSODE_ENGINES__HUM"] = environment["RHAPSODE_ENGINES__TONE"]
    service = request.getfixturevalue("service")
    book = "model,text\n,A.\nhum,B.\ntone,C.\n"
    assert voices_of(script_of(service, book, voice="high")) == ["high", "low", "high"]
    job_id = service.book(book)
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"
    assert [segment.engine for segment in service.rows(tables.segments)] == ["tone", "hum", "tone"]


def test_titles_are_spoken_only_on_request(service, tone):
    service.book("chapter,text\nFrost,It fell.\n")
    service.finish_everything()
    assert tone.spoken == ["It fell."]
    assert rhythm(service, "chapter,text\nFrost,It fell.\n", speak_titles=True) == [50, -700, 80]


def test_file_names_sort_and_are_safe_whatever_the_titles(service):
    titles = ["Zoë's Map; 1/2 = #1", "../../etc/passwd", "雨", "?", "x" * 300, "雨"]
    job_id = service.book("chapter,text\n" + "".join(f"{title},Go.\n" for title in titles))
    service.finish_everything()
    outputs = service.job(job_id)["outputs"]
    assert [output["title"] for output in outputs] == titles
    assert [output["name"] for output in outputs] == [
        "01-zoë-s-map-1-2-1.wav", "02-etc-passwd.wav", "03-雨.wav", "04.wav",
        f"05-{'x' * 50}.wav", "06-雨.wav",
    ]  # fmt: skip
    assert {service.http.get(output["url"]).status_code for output in outputs} == {200}
    assert service.http.get(f"/v1/jobs/{job_id}/audio").json()["error"]["code"] == "several_outputs"


def test_a_chapter_with_no_words_is_named_in_a_warning(service):
    script = script_of(service, "chapter,text\nA,One.\nB,***\nC,Two.\n")
    assert [chapter["title"] for chapter in script["chapters"]] == ["A", "C"]
    assert any(w.startswith("Row 3: a chapter with no words") for w in script["warnings"])


@pytest.mark.parametrize(
    ("change", "is_cached"),
    [
        ({"input": "Hello  there.\n"}, True),
        ({"voice": "low", "model": "tone", "speed": 1, "seed": 0}, True),
        ({"priority": 3, "device": "cuda", "metadata": {"a": 1}, "instructions": " "}, True),
        ({"extra_params": {"pitch": 220}}, True),
        ({"input": "Hello here."}, False),
        ({"voice": "high"}, False),
        ({"speed": 1.1}, False),
        ({"seed": 1}, False),
        ({"language": "de"}, False),
        ({"instructions": "Softly."}, False),
        ({"extra_params": {"pitch": 440}}, False),
    ],
)
def test_a_take_is_keyed_on_what_changes_the_sound_and_nothing_else(service, change, is_cached):
    service.book(book_of("Before.", "Hello there."))
    service.finish_everything()
    job = service.http.post("/v1/jobs", json={"input": "Hello there."} | change).json()
    assert job["progress"]["cached"] == is_cached
