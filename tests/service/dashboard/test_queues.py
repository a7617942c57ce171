"""The pages of queues and workers."""

from playwright.sync_api import expect

from tests.support.browser import assert_fits_a_phone, button, click_twice, press, update


def test_a_double_click_on_pause_drain_or_resume_does_not_undo_it(page, service):
    service.worker()
    for path, action, state in [
        ("/admin", "Pause", "Paused"),
        ("/admin", "Resume", "Idle"),
        ("/admin/workers", "Drain", "Drained"),
        ("/admin/workers", "Resume", "Idle"),
    ]:
        page.goto(path)
        shows_state = expect(page.locator(".badge")).to_have_text
        click_twice(page, button(page, action), lambda shows=shows_state, state=state: shows(state))
        page.reload()
        assert page.locator(".badge").inner_text() == state


def test_the_alarm_offers_to_resume_a_drained_worker(page, service):
    service.http.post(f"/v1/workers/{service.worker().record.id}/drain")
    page.goto("/admin")
    job_id = service.say("Hello.")
    update(page)
    alarm = page.get_by_role("alert")
    expect(alarm).to_contain_text("resume a drained cpu worker")
    expect(alarm).not_to_contain_text("rhapsode worker")
    expect(page.locator("#queue-cpu header")).to_contain_text("1 drained")
    assert "resume a drained cpu worker" in service.job(job_id)["waiting_for"]
    assert_fits_a_phone(page)
    press(alarm, "Resume")
    expect(alarm).to_have_count(0)
    assert service.job(job_id)["waiting_for"] is None
