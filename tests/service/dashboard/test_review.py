"""A flagged line, from the command line and in Chromium."""

import csv

from playwright.sync_api import expect

from tests.service.dashboard.test_pages import fits_a_phone, page, plays

__all__ = ["page"]


def test_flagged_lines_are_settled_in_the_page_and_by_command(page, shell, tone):
    book = shell.write("report.csv", "chapter,text\nA,Fine. HUSH a.\nB,HUSH b.\nB,HUSH c.\n")
    first = shell.run("render", book, "-o", ".", "--json", "--book", "<b>Tales")
    job_id = first.json["id"]
    assert "Rows 2, 3, 4: 3 segments are flagged" in first.stderr
    assert (shell.folder / book).read_text().startswith("chapter,text"), "It is the manuscript."
    assert "2.2  It is silent." in shell.run("review", job_id).stdout

    page.goto(f"/admin/jobs/{job_id}")
    page.get_by_role("link", name="Review 3 flagged").click()
    expect(page.locator("#heading")).to_contain_text("<b>Tales")
    fits_a_phone(page)
    player = page.locator("#segment-1 audio")
    player.evaluate("audio => audio.play()")
    plays(player)
    page.locator("#segment-1 textarea").fill("Speak up.")
    page.locator("#segment-1").get_by_role("button", name="Correct").click()
    page.locator("#segment-2").get_by_role("button", name="Accept").click()
    expect(page.locator("article")).to_have_count(1)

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
