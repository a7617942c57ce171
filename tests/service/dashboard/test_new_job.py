"""The form that starts a job."""

from playwright.sync_api import expect

from rhapsode_schema.options import BookOptions, flag_of
from store import tables
from tests.support.browser import button, press, upload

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
    page.get_by_text("Reading the manuscript").click()
    page.get_by_label("Chapters", exact=True).fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#figure-chapters")).to_have_text("1")

    def start_what_is_shown():
        expect(page.get_by_label("Chapters", exact=True)).to_have_value("2")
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
    expect(page.get_by_label("Chapters", exact=True)).to_have_value("")
    expect(page.locator("#script")).to_be_hidden()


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


def test_every_option_of_a_book_has_a_field(page):
    page.goto("/admin/new")
    names = page.locator("#new-job [name]").evaluate_all("all => all.map((each) => each.name)")
    declared = {name for name, f in BookOptions.model_fields.items() if not flag_of(f).is_hidden}
    assert set(names) >= declared - {"cast"}


def test_the_cast_outlives_its_manuscript_and_chapters_are_ticked(page, service):
    rows = "chapter,speaker,voice,text\nA,Ann,,One.\nA,ann,,Two.\nB,Bob,,Three.\nC,Cy,high,Four.\n"
    page.goto("/admin/new")
    upload(page, "Manuscript", "first.csv", rows.encode())
    expect(page.locator("#warnings")).to_contain_text("No voice is cast")
    expect(page.locator("#warnings")).not_to_contain_text("--")
    expect(page.locator("#cast input")).to_have_count(2)
    expect(page.locator("#cast")).to_contain_text("high, which the manuscript sets")
    for speaker in ("Ann", "Bob"):
        page.get_by_label(f"Voice of {speaker}").fill("high")
        page.keyboard.press("Enter")
    page.get_by_label("Manuscript").focus()
    upload(page, "Manuscript", "second.csv", f"{rows}D,Ann,,Five.\n".encode())
    expect(page.locator("#figure-chapters")).to_have_text("4")
    expect(page.get_by_label("Voice of Bob")).to_have_value("high")

    page.get_by_label("Render every chapter").uncheck()
    expect(page.locator("#problem")).to_contain_text("No chapter is ticked")
    for number in (1, 3, 4):
        page.get_by_label(f"Render chapter {number}").check()
    expect(page.locator("#figure-chapters")).to_have_text("3")
    expect(page.locator("[name=chapters]")).to_have_value("1,3-4")
    expect(page.locator("#warnings")).to_have_text("")
    press(page, "Start rendering")
    page.wait_for_url("**/admin/jobs/*")
    assert [each.voice for each in service.rows(tables.segments)] == ["high"] * 4


def test_errors_are_in_sight_and_whole_and_an_outage_can_be_tried_again(page):
    page.goto("/admin/new")
    upload(page, "Manuscript", "bad.csv", b"text,speed\n" + b"Hello.,fast\n" * 201)
    expect(page.locator("#problem")).to_contain_text("the first 200 of 201 errors")
    press(page, "Show all errors")
    expect(page.locator("#problem li")).to_have_count(201)
    expect(page.locator("#problem")).to_be_in_viewport()

    page.route("**/v1/books", lambda route: route.abort())
    upload(page, "Manuscript", "good.csv", BOOK.encode())
    expect(page.locator("#problem")).to_contain_text("could not be sent")
    page.unroute("**/v1/books")
    press(page, "Try again")
    expect(page.locator("#figure-chapters")).to_have_text("2")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_long_book_with_credits_is_ticked_and_keeps_its_details(page, service):
    chapters = "".join(f"# Chapter {number}\n\nWords.\n\n" for number in range(1, 201))
    page.goto("/admin/new")
    page.get_by_label("Credits", exact=True).check()
    upload(page, "Manuscript", "long.md", f"---\nauthor: Ida Finch\n---\n{chapters}".encode())
    expect(page.locator("#preview")).to_contain_text("the first 200 of 202 chapters")
    press(page, "Show all chapters")
    expect(page.locator("[data-chapter]")).to_have_count(200)
    page.get_by_text("Book details").click()
    expect(page.get_by_label("Author")).to_have_attribute("placeholder", "Ida Finch")

    page.get_by_label("Format").select_option("m4b")
    page.get_by_label("ISBN").fill("123")
    page.keyboard.press("Enter")
    expect(page.get_by_label("ISBN")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Render every chapter").uncheck()
    page.get_by_label("Render chapter 200").check()
    page.get_by_label("ISBN").fill("978-0-306-40615-7")
    page.keyboard.press("Enter")
    expect(page.locator("#figure-chapters")).to_have_text("3")
    page.get_by_label("Render chapter 1", exact=True).check()
    expect(page.locator("[name=chapters]")).to_have_value("1,200")
    press(page, "Start rendering")
    expect(page.locator("#chapters .title")).to_have_text(
        ["Opening credits", "Chapter 1", "Chapter 200", "Closing credits"]
    )
    service.finish_everything()
    job_id = page.url.rpartition("/")[2]
    assert service.http.get(f"/v1/books/{job_id}").json()["isbn"] == "9780306406157"
    assert [name[-3:] for name in service.files(job_id)] == ["m4b"]


def test_a_file_that_is_corrected_and_chosen_again_is_read_again(page, tmp_path):
    page.goto("/admin/new")
    for content, count in [(BOOK, 2), (f"{BOOK}Three,Bob,Third.\n", 3)]:
        (tmp_path / "book.csv").write_text(content)
        page.get_by_label("Manuscript").set_input_files(tmp_path / "book.csv")
        expect(page.locator("[data-chapter]:checked")).to_have_count(count)
    expect(page.get_by_label("Voice of Bob")).to_be_visible()
