"""A walk through the dashboard in Chromium, against `rhapsode serve` and its workers."""

import os
import re
import signal

import httpx2
from playwright.sync_api import expect

from tests.support.browser import assert_fits_a_phone, assert_plays, button, press, upload
from tests.support.clips import babble, wav_of
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)>'&amp;{{7*7}}"
BOOK = f"""chapter,speaker,text
{MARKUP},{MARKUP},A first line {MARKUP}
Two,,Wait at the GATE.
Three,,RAISE {MARKUP}
"""


def shows_markup_as_text(page, selector):
    expect(page.locator(selector).first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_book_from_upload_to_playing(served_page, served):
    page, tone = served_page, served.tone
    tone.gate.touch()
    upload(page, "Manuscript", "bad.csv", f"text,speed\nHello.,{MARKUP}\n".encode())
    expect(page.locator("#problem li")).to_contain_text("Row 2, column speed")
    expect(page.locator("#start")).to_be_disabled()
    upload(page, "Manuscript", f"{MARKUP}.csv", BOOK.encode())
    expect(page.locator("#figure-chapters")).to_have_text("3")
    for place in ("#cast", "#chapter-list .title", "#chapter-list .muted", "#warnings"):
        shows_markup_as_text(page, place)
    page.get_by_label("Voice of").fill("high")
    page.keyboard.press("Enter")
    expect(page.locator("#warnings")).not_to_contain_text("No voice is cast")
    assert_fits_a_phone(page)
    press(page, "Start rendering")

    expect(page.locator("#status")).to_have_text("Running")
    shows_markup_as_text(page, "h1")
    assert page.title() == f"{MARKUP} · Rhapsode"
    player = page.locator("#chapter-0 audio")
    player.evaluate("audio => audio.play()")
    assert_plays(player)
    expect(page.locator("#summary")).to_contain_text("1 of 3 segments")
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled")
    tone.gate.unlink()
    press(page, "Retry")
    expect(page.locator("#status")).to_have_text("Failed")
    shows_markup_as_text(page, "#failed-rows")
    expect(page.locator("#failed-rows .reason")).to_contain_text("the reed split")
    assert_fits_a_phone(page)
    tone.mend()
    press(page, "Retry")
    expect(page.locator("#summary")).to_contain_text("3 of 3 segments")
    expect(page.locator("audio")).to_have_count(3)
    assert player.evaluate("audio => audio.played.length"), "Updating the page reset the player."
    with page.expect_download() as download:
        page.get_by_role("link", name="Download 01").click()
    assert download.value.path().read_bytes()[24:28] == (16000).to_bytes(4, "little")

    for path in ("/admin", f"/admin/jobs?q={httpx2.QueryParams({'': MARKUP})}".replace("==", "=")):
        page.goto(path)
        shows_markup_as_text(page, ".title")
        assert_fits_a_phone(page)
    expect(page.get_by_label("Title or job id")).to_have_value(MARKUP)
    press(page, "Sign out")
    expect(page.get_by_label("Key", exact=True)).to_be_visible()


def test_queues_workers_and_voices(served_page, served):
    page, tone = served_page, served.tone
    page.goto("/admin")
    press(page, "Pause the cpu queue")
    expect(page.locator("#queue-cpu .badge")).to_have_text("Paused")
    page.keyboard.press("Tab")
    for number in range(2):
        served.api.post("/v1/jobs", json={"input": f"Text {number}.", "device": "cuda"})
    expect(page.get_by_role("alert")).to_contain_text("rhapsode worker --device cuda")
    expect(button(page, "Resume the cpu queue")).to_be_focused()
    page.goto("/admin/jobs")
    page.get_by_label("Select all on this page").check()
    press(page, "Cancel")
    expect(page.locator("tbody .badge")).to_have_text(["Cancelled"] * 2)

    tone.gate.touch()
    page.goto("/admin/new?kind=text")
    page.get_by_label("Text", exact=True).fill(f"GATE {MARKUP}")
    press(page, "Say it")
    expect(page.locator("#notices")).to_contain_text("resume the cpu queue")
    assert tone.spoken == []
    page.goto("/admin")
    press(page, "Resume the cpu queue")
    pid = until(tone.pid_at_gate)
    page.goto("/admin/workers")
    worker = page.get_by_role("row").filter(has_text=f"process {pid}")
    shows_markup_as_text(page, "td.truncated a")
    assert_fits_a_phone(page)
    press(page, f"Drain process {pid}")
    expect(worker.locator(".badge")).to_have_text("Draining")
    os.kill(pid, signal.SIGKILL)
    tone.gate.unlink()
    expect(worker.locator(".badge")).to_have_text("Dead")
    for stop in (signal.SIGTERM, None):  # However its process ends, the next one is drained too.
        drained = page.get_by_role("row").filter(has_text="Drained", has_not_text=f"process {pid}")
        pid = int(re.search(r"process (\d+)", drained.inner_text())[1])
        os.kill(pid, stop) if stop else press(drained, "Resume")
    expect(page.locator(".badge.dead")).to_have_count(1)

    page.goto("/admin/voices")
    for label, value in (("Name", "Zoë O'Hara"), ("Consent", MARKUP), ("Transcript", MARKUP)):
        page.get_by_label(label, exact=True).fill(value)
    upload(page, "Clip", "clip.wav", wav_of(babble(2)))
    press(page, "Add the voice")
    expect(page.locator("#uploaded .badge")).to_have_text("Ready")
    shows_markup_as_text(page, "#uploaded .truncated")
    assert_fits_a_phone(page)
    press(page, "Listen to Zoë O'Hara")
    assert_plays(page.locator("#player"))
    press(page, "Delete Zoë O'Hara")
    expect(page.locator("#uploaded")).to_contain_text("No voices of your own")
