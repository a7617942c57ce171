"""The form that starts a job."""

from playwright.sync_api import expect

from store import tables
from tests.support.browser import button, press

BOOK = "chapter,speaker,text\nOne,Ann,First.\nTwo,Ann,Second.\n"


def test_back_and_forward_bring_back_the_whole_book_form_and_reload_clears_it(
    page, service, tmp_path
):
    (tmp_path / "book.csv").write_text(BOOK)
    page.goto("/admin/voices")
    page.goto("/admin/new")
    page.get_by_label("Manuscript").set_input_files(tmp_path / "book.csv")
    page.get_by_label("Voice of Ann").fill("high")
    page.keyboard.press("Enter")
    expect(page.locator("#warnings")).not_to_contain_text("No voice is cast")
    page.get_by_label("Chapters").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#figure-chapters")).to_have_text("1")

    def start_what_is_shown():
        expect(page.get_by_label("Chapters")).to_have_value("2")
        expect(page.get_by_label("Voice of Ann")).to_have_value("high")
        expect(page.locator("#figure-chapters")).to_have_text("1")
        button(page, "Start rendering").dblclick()
        page.wait_for_url("**/admin/jobs/*")

    page.go_back()
    page.go_forward()
    start_what_is_shown()
    page.go_back()
    start_what_is_shown()
    assert [(each.text, each.voice) for each in service.rows(tables.segments)] == [
        ("Second.", "high")
    ] * 2

    page.go_back()
    page.reload()
    expect(page.get_by_label("Chapters")).to_have_value("")
    expect(page.locator("#start")).to_be_disabled()


def test_back_brings_back_a_text_with_its_voice(page, service):
    page.goto("/admin/new?kind=text")
    page.get_by_label("Text", exact=True).fill("Hello.")
    page.get_by_label("Voice").fill("high")
    press(page, "Say it")
    page.wait_for_url("**/admin/jobs/*")
    page.go_back()
    expect(page.get_by_label("Text", exact=True)).to_have_value("Hello.")
    expect(page.get_by_label("Voice")).to_have_value("high")
    page.go_forward()
    page.reload()
    assert len(service.rows(tables.jobs)) == 1
