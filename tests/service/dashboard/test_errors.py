"""What a browser shows when a request fails, or the service is away."""

from playwright.sync_api import expect

from tests.support.browser import assert_fits_a_phone, press, update, upload
from tests.support.harness import book_of


def test_a_browser_gets_a_page_for_an_error_and_a_program_gets_json(admin_page, service):
    job_id = service.say("Hello.")
    for path, status, words in [
        ("/admin/nothing", 404, "There is no such page"),
        ("/nothing", 404, "There is no such page"),
        ("/admin/jobs/job_0", 404, "There is no such job"),
        ("/admin/jobs/job_0/report.csv", 404, "There is no such job"),
        ("/admin/jobs?status=<b>", 400, "Invalid status: Input should be '', 'queued', "),
        (f"/admin/jobs/{job_id}/zip", 409, "its audio is not complete"),
    ]:
        assert admin_page.goto(path).status == status
        expect(admin_page.locator("main")).to_contain_text(words)
        assert service.http.get(path).json()["error"]["message"]
    assert_fits_a_phone(admin_page)
    assert admin_page.goto("/v1/jobs/job_0").json()["error"]["code"] == "job_not_found"


def test_a_visitor_who_is_refused_gets_a_page_that_needs_no_other_file(service):
    headers = {"Accept": "text/html", "Host": "books.test"}
    response = service.http.get("/admin", headers=headers)
    assert (response.status_code, "no key yet" in response.text) == (403, True)
    assert ("<style>" in response.text, "/admin/static" in response.text) == (True, False)


def test_the_open_pages_of_a_deleted_job_say_that_it_is_gone(page, service):
    for suffix in ("", "/review"):
        job_id = service.say("Hello.")
        page.goto(f"/admin/jobs/{job_id}{suffix}")
        service.http.delete(f"/v1/jobs/{job_id}")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator("main")).to_contain_text("There is no such job")


def test_did_not_answer_goes_when_the_service_is_back(page, new_tab, site):
    form = new_tab()
    form.goto("/admin/new")
    page.goto("/admin")
    site.close()
    press(page, "Pause")
    upload(form, "Manuscript", "book.csv", book_of("Hello.").encode())
    expect(page.locator("#toast")).to_contain_text("did not answer")
    expect(form.locator("#problem")).to_contain_text("did not answer")
    expect(page.locator("#offline")).to_be_visible()
    site.start()
    update(page)
    expect(page.locator("#toast")).to_contain_text("answering again")
    expect(page.locator("#offline")).to_be_hidden()
    expect(form.locator("#problem")).to_be_hidden()
    expect(form.locator("#start")).to_be_enabled()


def test_a_file_that_has_changed_is_not_taken_for_an_outage(page, tmp_path):
    book = tmp_path / "book.csv"
    book.write_text(book_of("Hello."))
    page.goto("/admin/new")
    page.get_by_label("Manuscript").set_input_files(book)
    expect(page.locator("#start")).to_be_enabled()
    book.unlink()
    press(page, "Start rendering")
    expect(page.locator("#problem")).to_contain_text("choose it again")
    expect(page.locator("#offline")).to_be_hidden()
