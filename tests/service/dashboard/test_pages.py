"""The dashboard in Chromium, against a real service and its workers."""

import os
import signal

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from store.api_keys import create_key
from tests.support.clips import babble, wav_of
from tests.support.servers import program
from tests.support.waiting import PATIENCE_SECONDS, until

# Chromium is to reach nothing but the service that the test started.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)>'&amp;{{7*7}}"
BOOK = f"""chapter,speaker,text
{MARKUP},{MARKUP},A first line {MARKUP}
Two,,Wait at the GATE.
Three,,RAISE {MARKUP}
"""

pytestmark = pytest.mark.usefixtures("use_mimic")
expect.set_options(timeout=PATIENCE_SECONDS * 250)


@pytest.fixture
def page(shell, backends):
    key = create_key(backends.db, "ann", is_admin=True)
    server = shell.start("serve", "--port", "0", "--workers", "1")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        page = browser.new_page(base_url=server.url)
        page.set_default_timeout(PATIENCE_SECONDS * 250)
        page.faults, page.server = [], server
        page.api = httpx2.Client(base_url=server.url, headers={"Authorization": f"Bearer {key}"})
        page.on("pageerror", page.faults.append)
        page.on("dialog", lambda d: d.accept() if d.type == "confirm" else page.faults.append(d))
        page.on("console", lambda m: "Security Policy" in m.text and page.faults.append(m.text))
        page.on("request", lambda r: is_ours(r.url, server.url) or page.faults.append(r.url))
        page.goto("/admin/new")
        page.get_by_label("Admin key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="New job")).to_be_visible()
        with page.api:
            yield page
        assert page.faults == []


def is_ours(url, server_url):
    return url.removeprefix("blob:").startswith((server_url, "data:"))


def press(page, name):
    page.get_by_role("button", name=name).click()


def shows_markup_as_text(page, selector):
    expect(page.locator(selector).first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
    page.set_viewport_size({"width": 1280, "height": 800})


def plays(player):
    until(lambda: player.evaluate("audio => audio.played.length || audio.error?.message"))
    assert player.evaluate("audio => audio.error") is None


def choose(page, label, name, content):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def test_a_book_from_upload_to_playing(page, tone):
    tone.gate.touch()
    choose(page, "Manuscript", "bad.csv", f"text,speed\nHello.,{MARKUP}\n".encode())
    expect(page.locator("#problem li")).to_contain_text("Row 2, column speed")
    expect(page.locator("#start")).to_be_disabled()
    choose(page, "Manuscript", f"{MARKUP}.csv", BOOK.encode())
    expect(page.locator("#figure-chapters")).to_have_text("3")
    for place in ("#cast", "#chapter-list .title", "#chapter-list .muted", "#warnings"):
        shows_markup_as_text(page, place)
    page.get_by_label("Voice of").fill("high")
    page.keyboard.press("Enter")
    expect(page.locator("#warnings")).not_to_contain_text("No voice is cast")
    fits_a_phone(page)
    press(page, "Start rendering")

    expect(page.locator("#status")).to_have_text("Running")
    shows_markup_as_text(page, "h1")
    assert page.title() == f"{MARKUP} · Rhapsode"
    player = page.locator("#chapter-0 audio")
    player.evaluate("audio => audio.play()")
    plays(player)
    expect(page.locator("#summary")).to_contain_text("1 of 3 segments")
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled")
    tone.gate.unlink()
    press(page, "Retry")
    expect(page.locator("#status")).to_have_text("Failed")
    shows_markup_as_text(page, "#failed-rows")
    expect(page.locator("#failed-rows .reason")).to_contain_text("the reed split")
    fits_a_phone(page)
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
        fits_a_phone(page)
    expect(page.get_by_label("Title or job id")).to_have_value(MARKUP)
    press(page, "Sign out")
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_queues_workers_and_voices(page, tone):
    page.goto("/admin")
    press(page, "Pause the cpu queue")
    expect(page.locator("#queue-cpu .badge")).to_have_text("Paused")
    expect(page.get_by_role("button", name="Resume the cpu queue")).to_be_focused()
    for number in range(2):
        page.api.post("/v1/jobs", json={"input": f"Text {number}.", "device": "cuda"})
    expect(page.get_by_role("alert")).to_contain_text("rhapsode worker --device cuda")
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
    shows_markup_as_text(page, "td.cut a")
    fits_a_phone(page)
    press(page, f"Drain process {pid}")
    expect(worker.locator(".badge")).to_have_text("Draining")
    os.kill(pid, signal.SIGKILL)
    tone.gate.unlink()
    expect(worker.locator(".badge")).to_have_text("Dead")

    page.goto("/admin/voices")
    for label, value in (("Name", "Zoë O'Hara"), ("Consent", MARKUP), ("Transcript", MARKUP)):
        page.get_by_label(label, exact=True).fill(value)
    choose(page, "Clip", "clip.wav", wav_of(babble(2)))
    press(page, "Add the voice")
    expect(page.locator("#uploaded .badge")).to_have_text("Ready")
    shows_markup_as_text(page, "#uploaded .cut")
    fits_a_phone(page)
    press(page, "Listen to Zoë O'Hara")
    plays(page.locator("#player"))
    press(page, "Delete Zoë O'Hara")
    expect(page.locator("#uploaded")).to_contain_text("No voices of your own")

    page.server.kill()
    expect(page.locator("#offline")).to_be_visible()
