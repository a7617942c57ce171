"""Drives the dashboard in Chromium. The fixtures are in tests/service/dashboard/conftest.py."""

import socket
import threading

import uvicorn
from playwright.sync_api import expect

from tests.support.waiting import PATIENCE_SECONDS, until

TIMEOUT_MS = PATIENCE_SECONDS * 250
# Chromium is to reach nothing but the service that the test started.
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=TIMEOUT_MS)


class Site:
    """Serves an app from a thread, on a loopback port that it keeps when it is started again."""

    def __init__(self, app):
        self._config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none")
        self._port = 0
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}"

    def start(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self._server = uvicorn.Server(self._config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def close(self):
        until(lambda: self._server.started)
        self._server.should_exit = True
        self._thread.join()


def open_tab(context, url, problems):
    """Open a tab that keeps its confirmations in `questions`, and accepts them if `says_yes`."""
    page = context.new_page()
    page.set_default_timeout(TIMEOUT_MS)
    page.questions, page.says_yes, page.while_asking = [], True, lambda: None

    def answer(dialog):
        (page.questions if dialog.type == "confirm" else problems).append(dialog.message)
        page.while_asking()
        dialog.accept() if page.says_yes else dialog.dismiss()

    def check_request(request):
        if not request.url.removeprefix("blob:").startswith((url, "data:")):
            problems.append(request.url)

    page.on("dialog", answer)
    page.on("request", check_request)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    return page


def sign_in(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def button(scope, name):
    return scope.get_by_role("button", name=name)


def press(scope, name):
    button(scope, name).click()


def question_after(page, name):
    """Press a button, and return what the page then asks."""
    with page.expect_event("dialog"):
        press(page, name)
    return page.questions[-1]


def click_twice(page, target, until_then):
    """Click, wait for the page to change, and click the same spot as a slow double click would."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(*spot)
    until_then()
    page.mouse.click(*spot)
    expect(page.locator("[aria-busy]")).to_have_count(0)


def update(page):
    """Have the page fetch its live regions now, and not in two seconds."""
    page.evaluate("import('/admin/static/live.js').then((live) => live.refresh())")


def upload(page, label, name, content):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
    page.set_viewport_size({"width": 1280, "height": 800})


def assert_plays(player):
    until(lambda: player.evaluate("audio => audio.played.length || audio.error?.message"))
    assert player.evaluate("audio => audio.error") is None
