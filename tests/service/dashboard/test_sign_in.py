"""Signing in and out, in a browser with several tabs."""

import re

from playwright.sync_api import expect

from store import tables
from store.api_keys import create_key
from tests.support.browser import press, sign_in


def sign_in_again(tab, key):
    tab.goto("/admin/login")
    sign_in(tab, key)


def assert_no_commands(page, paths):
    """Return the text of the pages."""
    shown = ""
    for path in paths:
        page.goto(path)
        shown += page.locator("main").inner_text()
    assert re.findall(r"rhapsode .*|--\w.*", shown) == []
    return shown


def test_the_front_page_leads_to_a_form_that_survives_back_forward_and_reload(page, service):
    key = create_key(service.db, "ann", is_admin=True)
    page.goto("/")
    page.get_by_label("Key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    assert page.reload().request.method == "GET"
    sign_in(page, key)
    page.go_back()
    expect(page.get_by_label("Key", exact=True)).to_have_value("")
    page.go_forward()
    press(page, "Sign out")
    expect(page.get_by_label("Key", exact=True)).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Key", exact=True)).to_be_visible()


def test_buttons_and_sign_out_work_after_signing_in_again_in_another_tab(
    admin_page, new_tab, service
):
    other = new_tab()
    sign_in_again(other, admin_page.key)
    press(admin_page, "Pause")
    expect(admin_page.locator(".badge")).to_have_text("Paused")

    admin_page.goto("/admin/new")
    sign_in_again(other, create_key(service.db, "bob", is_admin=True))
    other.goto("/admin/new")
    for tab in (admin_page, other):  # The second finds itself signed out already.
        press(tab, "Sign out")
        expect(tab.get_by_label("Key", exact=True)).to_be_visible()
    assert service.rows(tables.sign_ins) == []


def test_a_page_shown_to_one_owner_does_not_act_for_another(admin_page, new_tab, service):
    admin_page.goto("/admin/new?kind=text")
    admin_page.get_by_label("Text", exact=True).fill("Meant for Ann's account.")
    sign_in_again(new_tab(), create_key(service.db, "bob", is_admin=True))
    press(admin_page, "Say it")
    expect(admin_page.locator("#problem")).to_contain_text("signed in as bob")
    assert service.rows(tables.jobs) == []


def test_an_ordinary_key_opens_its_own_work_and_no_queue_or_worker(page, service):
    service.become("ann")
    service.say("Ann's secret.")
    key = service.become("bob")
    service.say("Bob's words.")
    page.goto("/admin/jobs")
    sign_in(page, key)
    expect(page.locator("tbody .title")).to_have_text(["Bob's words."])
    for name in ("Queues", "Workers"):
        expect(page.get_by_role("link", name=name)).to_have_count(0)
    page.goto("/admin/workers")
    expect(page.get_by_role("alert")).to_contain_text("This page is for admins")
    page.get_by_role("link", name="Go to the dashboard").click()
    press(page, "Sign out")
    expect(page.get_by_label("Key", exact=True)).to_be_visible()


def test_an_ordinary_key_is_shown_no_command_and_no_flag(page, service):
    key = service.become("bob")
    page.goto("/admin/jobs")
    sign_in(page, key)
    paths = ["/admin/jobs", "/admin/batches"]
    assert_no_commands(page, paths)

    batch_id = service.http.post("/v1/batches").json()["id"]
    book = "speaker,text,Body\nAnn,HUSH a.,b\n"
    job_ids = [service.book(book, batch=batch_id), service.book("speed\n1\n", batch=batch_id)]
    service.finish_proofing()
    job_ids += [service.book(book, device="cuda", seed=1), service.say("Parked.")]
    service.http.post(f"/v1/jobs/{job_ids[-1]}/park")
    paths += [f"/admin/batches/{batch_id}", *(f"/admin/jobs/{each}" for each in job_ids)]
    shown = assert_no_commands(page, paths)
    for words in ("No voice is cast", "is flagged", "Waiting for a", "Press Retry", "“Columns”"):
        assert words in shown
