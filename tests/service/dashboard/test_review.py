"""A flagged line, from the command line and in Chromium."""

import csv

import pytest
from playwright.sync_api import expect

from store import tables
from tests.support.browser import (
    assert_fits_a_phone,
    assert_plays,
    button,
    click_twice,
    press,
)
from tests.support.harness import book_of


@pytest.fixture
def another_owner(admin_page, service):
    """An owner's own books are reviewed in the editor, so these are another's."""
    service.become("bob")


@pytest.fixture
def job_id(page, service, another_owner):
    """A job with three flagged lines, whose review page is open."""
    job_id = service.book(book_of("HUSH a.", "HUSH b.", "HUSH c."))
    service.finish_proofing()
    page.goto(f"/admin/jobs/{job_id}")
    page.get_by_role("link", name="Review 3 flagged").click()
    return job_id


def choices(service):
    return [segment.choice for segment in service.rows(tables.segments)]


@pytest.mark.usefixtures("job_id")
def test_a_double_click_decides_one_line_which_can_be_flagged_again(page, service):
    def flags_are(count):
        return lambda: expect(page.locator("#heading small")).to_have_text(str(count))

    first, second = page.locator("#segment-0"), page.locator("#segment-1")
    click_twice(page, button(first, "Accept"), flags_are(2))
    assert choices(service) == ["accept", None, None]
    click_twice(page, button(first, "Flag again"), flags_are(3))
    assert choices(service) == ["flag", None, None]
    click_twice(page, button(first, "Retake"), flags_are(2))
    assert choices(service) == ["retake", None, None]

    press(second, "Accept")
    flags_are(1)()
    page.reload()
    expect(page.locator("article")).to_have_count(1)
    page.get_by_role("link", name="Reviewed").click()
    press(second, "Flag again")
    flags_are(2)()


def test_a_take_that_was_not_on_the_page_is_not_accepted(page, service, job_id):
    page.route("**/review*", lambda r: r.abort() if r.request.method == "GET" else r.fallback())
    service.http.post(f"/v1/jobs/{job_id}/review", json={"action": "retake", "row": 2})
    service.finish_proofing()
    press(page.locator("#segment-0"), "Accept")
    expect(page.locator("#toast")).to_contain_text("Listen to it again")
    assert choices(service) == ["retake", None, None]


def test_a_typed_correction_never_moves_to_another_line(page, service, job_id):
    page.locator("#segment-0 textarea").fill("Meant for the first line.")
    page.go_back()
    service.http.post(f"/v1/jobs/{job_id}/review", json={"action": "accept", "row": 2})
    for move in (page.go_forward, page.reload):
        move()
        texts = page.locator("textarea").evaluate_all("boxes => boxes.map((box) => box.value)")
        assert texts == ["HUSH b.", "HUSH c."]


def test_flagged_lines_are_settled_in_the_page_and_by_command(served_page, served):
    page, shell, tone = served_page, served.shell, served.tone
    book = shell.write("report.csv", "chapter,text\nA,Fine. HUSH a.\nB,HUSH b.\nB,HUSH c.\n")
    first = shell.run("render", book, "-o", ".", "--json", "--book", "<b>Tales")
    job_id = first.json["id"]
    assert "Rows 2, 3, 4: 3 segments are flagged" in first.stderr
    assert (shell.folder / book).read_text().startswith("chapter,text"), "It is the manuscript."
    assert "2.2  It is silent." in shell.run("review", job_id, "--accept", "4").stdout
    assert "3 segments flagged" in shell.run("review", job_id, "--flag", "4").stderr

    page.goto(f"/admin/jobs/{job_id}")
    page.get_by_role("link", name="Review 3 flagged").click()
    expect(page.locator("#heading")).to_contain_text("<b>Tales")
    assert_fits_a_phone(page)
    player = page.locator("#segment-1 audio")
    player.evaluate("audio => audio.play()")
    assert_plays(player)
    page.locator("#segment-1 textarea").fill("Speak up.")
    press(page.locator("#segment-1"), "Correct")
    press(page.locator("#segment-2"), "Accept")
    expect(page.locator("article .flagged")).to_have_count(1)

    last = shell.run("review", job_id, "--correct", "4", "At last.", "-o", "out")
    assert "0 segments flagged" in last.stderr
    assert tone.spoken[-2:] == ["Speak up.", "At last."]
    with (shell.folder / "out/report.csv").open(encoding="utf-8-sig") as report:
        found = [(row["status"], row["spoken"]) for row in csv.DictReader(report)]
    assert found == [
        ("not_listened", "Fine. Speak up."),
        ("accepted", "HUSH b."),
        ("not_listened", "At last."),
    ]


def test_a_failed_row_is_listed_and_a_forgotten_choice_says_so(page, service, another_owner):
    job_id = service.book(book_of("HUSH a.", "RAISE b."))
    service.finish_proofing()
    page.goto(f"/admin/jobs/{job_id}/review")
    expect(page.locator("article .badge")).to_have_text(["Flagged", "Failed"])
    press(page.locator("#segment-0"), "Accept")
    press(page, "Forget the choice")
    expect(page.locator("#segment-0")).to_contain_text("Forgotten")
    expect(button(page, "Forget the choice")).to_have_count(0)


def test_a_job_that_failed_before_any_row_is_not_shown_as_clean(page, service, another_owner):
    job_id = service.book("text,speed\nFast.,9\n", background=True)
    service.finish_everything()
    page.goto(f"/admin/jobs/{job_id}/review")
    expect(page.locator("#none h3")).to_have_text("The job has failed")
