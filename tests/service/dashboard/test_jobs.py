"""The list of jobs and a job's own page."""

import re

import pytest
from playwright.sync_api import expect

from books.formatting import duration
from service.dashboard import job_actions
from service.dashboard import jobs as jobs_pages
from store import tables
from tests.support.browser import (
    CHROMIUM_FLAGS,
    assert_fits_a_phone,
    assert_plays,
    button,
    click_twice,
    press,
    question_after,
    update,
)
from tests.support.harness import book_of
from tests.support.servers import program
from tests.support.waiting import until

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)


@pytest.fixture
def three_to_a_page(monkeypatch):
    monkeypatch.setattr(jobs_pages, "JOBS_PER_PAGE", 3)


def submit_as(service, owner, *titles):
    service.become(owner, is_admin=True)
    return [service.say(title) for title in titles]


def titles_left(service):
    return [job.title for job in service.rows(tables.jobs)]


def act(service, action, *job_ids, **fields):
    data = {"action": action, "job": list(job_ids), **fields}
    return service.http.post("/admin/jobs", data=data).json()


def listed(service, **params):
    return set(
        re.findall(r'<tr id="(job_\w+)"', service.http.get("/admin/jobs", params=params).text)
    )


def tab_counts(service, **params):
    page = service.http.get("/admin/jobs", params=params).text
    return {name: int(n) for name, n in re.findall(r">(\w+) <small>(\d+)", page) if n != "0"}


@pytest.mark.usefixtures("three_to_a_page")
def test_the_filter_boxes_match_the_list_and_deleting_names_its_reach(admin_page, service):
    page = admin_page
    submit_as(service, "bob", "B1", "B2", "B3", "B4")
    submit_as(service, "cy", "C1")
    page.goto("/admin/jobs")
    page.get_by_label("Owner").fill("bob")
    page.get_by_label("Kind").select_option("speech")
    press(page, "Search")
    page.wait_for_url("**owner=bob*")
    page.get_by_label("Title or job id").fill("never sent")

    page.go_back()
    expect(page.get_by_label("Owner")).to_have_value("")
    expect(page.get_by_label("Kind")).to_have_value("")
    page.get_by_label("Select C1").check()
    page.get_by_label("All 5 that match").check()
    assert_fits_a_phone(page)
    page.says_yes = False
    question = question_after(page, "Delete")
    for part in ("Delete 5 jobs?", "Filter: none", "Owners: bob (4), cy (1)"):
        assert part in question

    for move in (page.go_forward, page.reload):
        move()
        expect(page.get_by_label("Owner")).to_have_value("bob")
        expect(page.get_by_label("Title or job id")).to_have_value("")
        expect(page.locator("#matches")).to_contain_text("4 jobs match")
        expect(page.locator(":checked:not(option)")).to_have_count(0)
        page.get_by_label("Select B4").check()
        page.get_by_label("All 4 that match").check()
    page.says_yes, page.while_asking = True, lambda: submit_as(service, "bob", "Late")
    assert "Filter: owner bob, texts" in question_after(page, "Delete")
    expect(page.locator("#toast")).to_contain_text("Deleted 4 jobs.")
    assert titles_left(service) == ["C1", "Late"]


def test_a_page_from_the_back_forward_cache_drops_an_unapplied_filter(browser, site, service):
    """Playwright switches that cache off, and cannot follow a page into it."""
    service.say("Ticked")
    with browser.browser_type.launch(
        executable_path=program("chromium"),
        args=CHROMIUM_FLAGS,
        ignore_default_args=["--disable-back-forward-cache"],
    ) as caching:
        page = caching.new_page(base_url=site.url)
        devtools = page.context.new_cdp_session(page)

        def evaluate(script):
            return devtools.send("Runtime.evaluate", {"expression": script})["result"].get("value")

        page.goto("/admin/jobs")
        evaluate("addEventListener('pageshow', (event) => (window.wasCached = event.persisted))")
        page.get_by_label("Select Ticked").check()
        page.get_by_label("Owner").fill("bob")
        press(page, "Search")
        expect(page.locator("#list")).to_contain_text("No job matches")
        service.say("Arrived")
        evaluate("history.back()")
        until(lambda: evaluate("document.querySelectorAll('input[name=job]').length") == 2)
        assert evaluate("document.querySelector('[role=search]').owner.value") == ""
        # A page that has fetched an update is not cached, and comes back with no tick.
        ticked = evaluate("document.querySelector('[name=job]:checked')?.ariaLabel")
        assert ticked == ("Select Ticked" if evaluate("window.wasCached") else None)


def test_a_tick_never_moves_to_another_job(page, service):
    service.say("Older"), service.say("Ticked")
    page.goto("/admin/jobs")
    page.get_by_label("Select Ticked").check()
    page.get_by_label("Priority").fill("7")
    page.get_by_role("link", name="Ticked").click()
    page.get_by_label("Priority").fill("9")
    service.say("Arrived")
    page.go_back()
    expect(page.get_by_label("Select Arrived")).not_to_be_checked()
    expect(page.locator("#bulk")).to_be_hidden()
    page.go_forward()
    expect(page.get_by_label("Priority")).to_have_value("0")
    page.go_back()

    page.get_by_label("Select Ticked").check()
    service.say("Arrived later")
    update(page)
    assert "“Ticked”" in question_after(page, "Delete")
    expect(page.locator("#toast")).to_contain_text("stay in storage until")
    assert titles_left(service) == ["Older", "Arrived", "Arrived later"]


@pytest.mark.usefixtures("three_to_a_page")
def test_all_that_match_appears_as_the_list_grows_and_yields_to_an_untick(page, service):
    service.say("A")
    page.goto("/admin/jobs")
    page.get_by_label("Select A", exact=True).check()
    expect(page.get_by_label("that match")).to_have_count(0)
    for title in "BCD":
        service.say(title)
    update(page)
    page.get_by_label("Select D").check()
    page.get_by_label("All 4 that match").check()
    expect(page.locator("#bulk output")).to_have_text("4")
    page.get_by_label("Select C").uncheck()
    expect(page.get_by_label("All 4 that match")).not_to_be_checked()
    assert "Delete 2 jobs?" in question_after(page, "Delete")
    expect(page.locator("tbody .title")).to_have_text(["C", "A"])


def test_an_action_that_changes_nothing_or_only_some_is_not_shown_as_success(page, service):
    service.http.post(f"/v1/jobs/{service.say('Stopped')}/cancel")
    service.say("Going")
    page.goto("/admin/jobs")
    page.get_by_label("Select Going").check()
    press(page, "Retry")
    expect(page.locator("#toast.bad")).to_contain_text("No job was changed")
    page.get_by_label("Select all on this page").check()
    press(page, "Set priority")
    expect(page.locator("#toast.warn")).to_contain_text("of 1 job. Skipped: 1 cancelled.")
    page.get_by_label("Select all on this page").check()
    assert "Cancel 1 job?" in question_after(page, "Cancel")
    expect(page.locator("#toast")).to_have_text("Cancelled 1 job.")


def test_a_double_click_on_cancel_or_retry_does_not_undo_it(page, service):
    job_id = service.say("Hello.")
    page.goto(f"/admin/jobs/{job_id}")
    status = page.locator("#status")
    click_twice(page, button(page, "Cancel"), lambda: expect(status).to_have_text("Cancelled"))
    assert service.job(job_id)["status"] == "cancelled"
    click_twice(page, button(page, "Retry"), lambda: expect(status).to_have_text("Waiting"))
    assert service.job(job_id)["status"] == "queued"

    page.get_by_label("Priority").fill("5")
    press(page, "Set priority")
    expect(page.locator("#toast")).to_contain_text("Set the priority of 1 job.")
    service.http.patch(f"/v1/jobs/{job_id}", json={"priority": 8})
    update(page)
    expect(page.get_by_label("Priority")).to_have_value("8")
    assert "Owners: local (1)" in question_after(page, "Delete")
    expect(page.get_by_role("heading", name="No jobs yet")).to_be_visible()


def test_an_open_page_plays_a_corrected_chapter(page, service):
    job_id = service.book(book_of("Short."))
    service.finish_everything()
    page.goto(f"/admin/jobs/{job_id}")
    player = page.locator("audio")
    player.evaluate("audio => audio.play()")
    assert_plays(player)
    page.route("**/admin/jobs/job_*", lambda route: route.abort())  # It misses the rebuilding.
    correction = {"action": "correct", "row": 2, "text": "A good deal longer than it was."}
    service.http.post(f"/v1/jobs/{job_id}/review", json=correction)
    service.finish_everything()
    page.unroute("**/admin/jobs/job_*")
    update(page)
    seconds = player.evaluate("audio => audio.play().then(() => audio.duration)")
    assert seconds == pytest.approx(service.job(job_id)["outputs"][0]["seconds"], abs=0.01)


@on_every_database
def test_each_job_is_under_the_tab_of_its_badge_and_the_counts_follow_the_filter(service):
    [done] = submit_as(service, "ann", "Tale done")
    service.finish_everything()
    [parked, queued] = submit_as(service, "bob", "Tale parked", "Other")
    service.http.post(f"/v1/jobs/{parked}/park")
    waiting = service.say("Tale waiting", device="cuda")
    states = {"queued": queued, "waiting": waiting, "parked": parked, "succeeded": done}
    assert tab_counts(service) == {"All": 4} | {state.capitalize(): 1 for state in states}
    for state, job_id in states.items():
        assert listed(service, status=state) == {job_id}
        assert f'class="badge {state}"' in service.http.get(f"/admin/jobs?status={state}").text
    counts = tab_counts(service, q="tale", owner="Bob", status="parked")
    assert counts == {"All": 2, "Waiting": 1, "Parked": 1}
    assert tab_counts(service, kind="book") == {}


@on_every_database
def test_jobs_are_searched_and_changed_across_owners(service):
    service.become("ann")
    service.worker()
    titles = ["Émile 100%", "Émile 1000", "Walden"]
    emile, other, walden = (service.book(book_of("Hi."), name=f"{title}.csv") for title in titles)
    service.become("root", is_admin=True)

    assert listed(service, q="éMILE") == {emile, other}
    assert listed(service, q="0%") == listed(service, q=emile) == {emile}
    for nothing in ({"owner": "root"}, {"kind": "speech"}, {"q": "\0_"}):
        assert listed(service, **nothing) == set()
    assert listed(service, before=walden) == {emile, other}
    assert act(service, "cancel", everything=True, q="émile")["message"] == "Cancelled 2 jobs."
    assert listed(service, status="queued") == {walden}
    assert act(service, "priority", emile, priority=1)["error"]["code"] == "nothing_changed"
    retried = act(service, "retry", emile, emile, walden)
    assert retried["message"] == "Retried 1 job. Skipped: 1 queued."
    service.http.post(f"/v1/jobs/{service.say('Parked.')}/park")
    assert act(service, "retry", everything=True, owner="root")["message"] == "Retried 1 job."
    # One was retried after the person had seen it among the cancelled.
    deleted = act(service, "delete", emile, other, status="cancelled")["message"]
    assert deleted.startswith("Deleted 1 job. Skipped: 1 gone or outside the filter.")
    assert service.http.get(f"/admin/jobs/{other}").status_code == 404


def test_more_matches_than_one_action_takes_are_said_to_be_left(service, monkeypatch):
    monkeypatch.setattr(job_actions, "MAX_BULK_JOBS", 2)
    job_ids = [service.say(title) for title in "ABC"]
    preview = act(service, "delete", everything=True, dry_run=True)
    assert "the newest 2 of 3" in preview["question"]
    assert len(titles_left(service)) == 3
    assert act(service, "delete", *job_ids)["error"]["param"] == "job"
    assert act(service, "delete", everything=True)["is_partial"]
    assert titles_left(service) == ["A"]


def test_a_finished_job_shows_its_real_length_and_each_chapters_subtitles(page, service):
    job_id = service.book("text,pause\nHello.,20\nAgain.,\n", subtitles=True)
    service.finish_everything()
    audio, *subtitles = service.job(job_id)["outputs"]
    page.goto(f"/admin/jobs/{job_id}")
    expect(page.locator("#summary")).to_contain_text(f"{duration(audio['seconds'])}of audio")
    assert len(subtitles) == 3
    for each in subtitles:
        expect(page.get_by_role("link", name=f"Download {each['name']}")).to_be_visible()
