"""One Chromium serves all the tests here, and each has its own cookies and its own database."""

from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from store.api_keys import create_key
from tests.support.browser import CHROMIUM_FLAGS, Site, open_tab, sign_in
from tests.support.servers import program


# Not for the whole session: while Playwright runs, no other event loop can start in this thread.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)


@pytest.fixture
def tabs_at(browser):
    """Give a function that opens tabs which share their cookies. An error in one fails the test."""
    contexts, problems = [], []

    def tabs_at(url):
        contexts.append(context := browser.new_context(base_url=url))
        return lambda: open_tab(context, url, problems)

    yield tabs_at
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def site(service):
    with closing(Site(service.http.app)) as serving:
        yield serving


@pytest.fixture
def new_tab(site, tabs_at):
    return tabs_at(site.url)


@pytest.fixture
def page(new_tab):
    """A tab on `service`, which has no keys, and whose workers the test moves by hand."""
    return new_tab()


@pytest.fixture
def admin_page(page, service):
    """The same, signed in with an admin key of `ann`, which `service` also sends."""
    page.key = service.become("ann", is_admin=True)
    page.goto("/admin")
    sign_in(page, page.key)
    return page


@pytest.fixture
def served_page(shell, backends, tabs_at):
    """A signed-out tab on `rhapsode serve` and its real workers, which take seconds to start."""
    key = create_key(backends.db, "ann", is_admin=True)
    server = shell.start("serve", "--port", "0", "--workers", "1")
    page = tabs_at(server.url)()
    page.key, page.server = key, server
    return page
