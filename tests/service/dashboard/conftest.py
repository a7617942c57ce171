"""One Chromium serves all the tests here, and each test has its own cookies.

Most tests want `page` or `admin_page`, which have a database of their own and no processes.
"""

from contextlib import closing
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import CHROMIUM_FLAGS, Site, open_tab, sign_in
from tests.support.commands import Shell
from tests.support.servers import program
from tests.support.tone import ToneControls, add_mimic, tone_environment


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


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """`rhapsode serve` and its real workers, which take seconds to start and so are shared."""
    folder = tmp_path_factory.mktemp("served")
    tone = ToneControls(folder / "tone")
    environment = tone_environment(folder / "home", tone)
    add_mimic(environment)
    key = "rh_" + "0123456789ab" * 4
    with closing(Shell(folder, environment)) as shell:
        url = shell.start("serve", "--port", "0", "--workers", "1", RHAPSODE_ADMIN_KEY=key).url
        with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}) as api:
            yield SimpleNamespace(url=url, key=key, api=api, shell=shell, tone=tone)


@pytest.fixture
def served_page(served, tabs_at):
    """A tab that is signed in to `served`, which has no jobs and whose engine has said nothing."""
    page = tabs_at(served.url)()
    page.goto("/admin/new")
    sign_in(page, served.key)
    yield page
    served.api.post("/admin/jobs", data={"action": "delete", "everything": True})
    served.api.post("/v1/queues/cpu/resume")
    for path in served.tone.folder.iterdir():
        path.unlink()
    (served.tone.folder / "journal").touch()
