"""The editor in Chromium, signed in with an ordinary key."""

from itertools import product

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_fits_a_phone, button, press, sign_in, upload
from tests.support.harness import book_of, working
from tests.support.projects import Edited
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)>'&amp;{{7*7}}"
BOOK = f"""chapter,speaker,text
One,,The lamps were lit. We met Aoibh there.
One,Ann,Who is there?
One,{MARKUP},Nobody {MARKUP}
Two,Ann,Ask for Aoibh again.
Two,,HUSH now.
"""


@pytest.fixture
def project(service):
    key = service.become("ann")
    project = Edited(service, BOOK, language="en")
    project.key = key
    service.finish_proofing()
    with working(service):
        yield project


@pytest.fixture
def editor(page, project):
    page.goto(f"/admin/projects/{project.id}")
    sign_in(page, project.key)
    expect(page.locator("#chapter-bar")).to_contain_text("Ready to sign off")
    return page


def line(page, text):
    return page.locator(".line").filter(has_text=text)


def saves(project, *texts):
    until(lambda: project.texts()[: len(texts)] == list(texts))


def test_a_book_is_heard_fixed_rendered_and_signed_off(editor, project, tone):
    page = editor
    expect(page.locator(".speaker").nth(1)).to_contain_text(MARKUP)
    page.get_by_label("Playback speed").select_option("3")
    line(page, "Who is").click()
    page.keyboard.press("Space")
    expect(page.locator(".lit")).to_have_text("HUSH now.")
    expect(button(page, "Play")).to_be_visible()
    page.goto(f"/admin/projects/{project.id}")
    expect(page.locator(".lit")).to_have_text("HUSH now.")
    expect(page.get_by_label("Playback speed")).to_have_value("3")

    page.keyboard.press("Enter")
    page.get_by_label("What is said").fill("Speak up. Thank you.")
    page.keyboard.press("Enter")
    until(lambda: "Thank you." in tone.spoken)
    expect(page.locator("#chapter-bar")).to_contain_text("1 line changed")
    expect(button(page, "Sign off…")).to_be_disabled()
    spoken = len(tone.spoken)
    press(page, "Render 1 changed line")
    press(page, "Sign off…")
    assert len(tone.spoken) == spoken
    page.get_by_label("Your name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#chapter-bar")).to_contain_text(f"By {MARKUP}")
    expect(button(page, "Up to date")).to_be_disabled()

    page.locator(".sentence", has_text="Speak up.").click()
    press(page, "Another take")
    until(lambda: tone.spoken[spoken:] == ["Speak up."])
    press(page, "Use take 2")
    expect(page.locator("#chapter-bar")).to_contain_text("Reopened")
    assert list(project.lines()[-1]["takes"].values()) == [2]
    page.get_by_label("Place in the chapter").fill("1")
    expect(page.locator(".lit")).to_have_text("Ask for Aoibh again.")
    assert page.locator("img").count() == 0
    assert_fits_a_phone(page)


def test_every_kind_of_edit_can_be_undone(editor, project):
    page = editor
    before = project.lines()
    page.get_by_text("We met").first.click()
    press(page, "Split")
    saves(project, "The lamps were lit.", "We met Aoibh there.")
    expect(page.get_by_label("What is said")).to_have_value("We met Aoibh there.")
    press(page, "Merge")
    expect(page.get_by_label("What is said")).to_have_value("We met Aoibh there. Who is there?")
    for label, value in (("Speaker", "Cy"), ("Speed", "1.5"), ("Pause after", "2")):
        page.locator("#inspector").get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("#undo")).to_have_attribute(
            "title", f"Undo the change of {label.split()[0].lower()}"
        )
    page.keyboard.press("Escape")
    page.keyboard.press("x")
    expect(page.locator("#undo")).to_have_attribute("title", "Undo skipping the line")
    edited = project.lines()[1]
    assert [edited[name] for name in ("speaker", "speed", "pause", "skipped")] == [
        "Cy",
        1.5,
        2,
        True,
    ]

    page.reload()
    expect(page.locator(".skipped")).to_be_visible()
    for undone in ("skipping", "pause", "speed", "speaker", "merge", "split"):
        page.keyboard.press("Control+z")
        expect(page.locator("#toast")).to_contain_text(undone)
    settings = ("text", "speaker", "speed", "pause", "skipped")
    assert [[e[n] for n in settings] for e in project.lines()] == [
        [e[n] for n in settings] for e in before
    ]


def test_an_edit_outlasts_a_reload_and_a_lost_connection_and_meets_another(editor, project):
    page, box = editor, editor.get_by_label("What is said")
    box.fill("Typed before a reload.")
    page.route("**/lines/*", lambda route: route.abort())
    page.reload()
    expect(box).to_have_value("Typed before a reload.")
    box.press("Enter")
    expect(page.locator("#save-state")).to_contain_text("1 not saved yet")
    project.change("The lamps", speed=2)
    page.reload()
    expect(line(page, "Typed before a reload.")).to_be_visible()
    page.unroute("**/lines/*")
    expect(page.locator("#save-state")).to_have_text("All edits saved")
    assert (project.texts()[0], project.lines()[0]["speed"]) == ("Typed before a reload.", 2)

    box.fill("Mine.")
    project.change("Typed", text="Theirs.")
    expect(page.locator("#line-overtaken")).to_contain_text("Theirs.")
    box.press("Enter")
    expect(page.locator("#conflicts")).to_contain_text("Theirs: Theirs.Yours: Mine.")
    assert project.texts()[0] == "Theirs."
    press(page, "Keep mine")
    saves(project, "Mine.")

    expect(page.locator("#save-state")).to_have_text("All edits saved")
    page.locator("#line-speed").fill("3")
    project.change("Mine", speed=0.5, pause=4)
    expect(page.locator("#line-pause")).to_have_value("4")
    page.keyboard.press("Enter")
    expect(page.locator("#conflicts")).to_contain_text("Theirs: speed 0.5Yours: speed 3")
    press(page, "Keep theirs")
    expect(page.locator("#line-speed")).to_have_value("0.5")

    box.fill("Left with a click.")
    line(page, "Who is").click()
    expect(box).to_have_value("Who is there?")
    saves(project, "Left with a click.", "Who is there?")


def test_the_old_review_link_leads_through_all_that_is_to_check(editor, project, tone):
    page = editor
    page.keyboard.press("ArrowDown")
    page.keyboard.press("c")
    page.keyboard.type("Too loud.\n")
    expect(page.locator("#notes")).to_contain_text("Too loud.")
    page.goto(f"/admin/jobs/{project.first_job}/review")
    expect(page.locator("#check-list .badge")).to_have_text(
        ["Unknown name", "Note", "Flagged take"]
    )
    page.keyboard.press("n")
    expect(line(page, "HUSH")).to_be_focused()
    expect(page.locator("#line-checks")).to_contain_text("It is silent")
    page.keyboard.press("a")
    expect(page.locator("#check-count")).to_have_text("2")
    assert project.service.job(project.first_job)["proof"]["flagged"] == 0

    page.keyboard.press("n")
    press(page, "Fix “Aoibh”")
    expect(page.locator("#word-dialog")).to_contain_text("The whole book 2 lines")
    page.get_by_label("Respelling", exact=True).fill("Neev")
    press(page, "Hear the respelling")
    until(lambda: "We met Neev there." in tone.spoken)
    page.get_by_label("The whole book").check()
    press(page, "Apply")
    expect(button(page, "Render 2 changed lines")).to_be_enabled()
    expect(page.locator("#check-list .badge")).to_have_text(["Note"])

    line(page, "The lamps").locator(".sentence").first.dblclick(position={"x": 60, "y": 10})
    page.get_by_label("Respelling", exact=True).fill('"lumps"')
    page.get_by_label("This place only").check()
    press(page, "Apply")
    expect(page.locator(".fixed")).to_have_text("lamps")
    until(lambda: any("lumps" in text for text in tone.spoken))


def test_the_cast_is_auditioned_and_merged_and_any_text_is_found(editor, project, tone):
    page = editor
    page.get_by_role("tab", name="Cast").click()
    expect(page.locator("#cast-list strong")).to_have_text(["Narration", "Ann", MARKUP])
    expect(page.locator("#job-attention")).to_contain_text("No voice is cast for 'Ann', ")
    press(page, "Dismiss")
    expect(page.locator("#job-attention")).to_be_empty()
    press(page, "Ann 2 lines")
    page.locator("#character-voice").fill("nobody")
    press(page, "Audition")
    expect(page.get_by_role("dialog").locator("#toast")).to_contain_text("nobody")
    page.locator("#character-voice").fill("high")
    press(page, "Audition")
    until(lambda: tone.spoken.count("Ask for Aoibh again.") == 2)
    page.locator("#character-save").click()
    expect(page.locator("#cast-list")).to_contain_text("2 lineshigh")
    press(page, f"{MARKUP} 1 line")
    page.get_by_label("Name", exact=False).locator("visible=true").fill("Ann")
    page.locator("#character-save").click()
    expect(page.locator("#cast-list")).to_contain_text("3 lineshigh")

    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("we MET\n")
    expect(page.locator("#search-count")).to_have_text("Found in 1 line")
    expect(line(page, "We met")).to_be_focused()
    expect(page.locator(".lit")).to_have_text("We met Aoibh there.")


def test_undoing_a_confirmation_makes_the_speaker_doubtful_again(page, service):
    story = '"Who is there?" said Ida.\n\n"A friend," said Tom.\n\nIt rained.\n\n"Come in, then."\n'
    project = Edited(service, story, name="story.txt", full_cast=True)
    [check] = project.get("/checks", kind="speaker")["data"]
    page.goto(f"/admin/projects/{project.id}?panel=checks")
    expect(page.locator("#check-list strong")).to_have_text([check["speaker"]])
    page.keyboard.press("n")
    press(page, "That is right")
    until(lambda: not project.get("/checks", kind="speaker")["data"])
    press(page, "Undo")
    until(lambda: project.get("/checks", kind="speaker")["data"] == [check])


def test_a_long_chapter_and_a_long_list_to_check_are_shown_a_page_at_a_time(page, service):
    names = ["Aoibh" + "".join(letters) for letters in product("bcdfgh", repeat=3)]
    project = Edited(service, book_of(*(f"We met {name}." for name in names)), language="en")
    page.goto(f"/admin/projects/{project.id}?panel=checks")
    press(page, "116 more")
    expect(button(page, names[100])).to_be_focused()
    page.keyboard.press("p")
    expect(line(page, names[-1])).to_be_focused()
    expect(page.locator("#check-list strong")).to_have_text(names[200:])
    page.get_by_label("Place in the chapter").fill("2")
    expect(page.locator(".lit")).to_contain_text(names[1])


def test_a_failed_line_is_found_and_its_notice_goes_once_it_is_skipped(page, service):
    project = Edited(service, "chapter,text\nOne,Fine.\nTwo,MUTE here.\n")
    service.finish_everything()
    page.goto(f"/admin/projects/{project.id}")
    expect(page.locator("#job-error")).to_contain_text("1 line failed")
    press(page, "Show")
    expect(line(page, "MUTE")).to_be_focused()
    page.keyboard.press("x")
    expect(page.locator("#job-error")).to_be_hidden()


def test_a_manuscript_that_cannot_be_read_is_replaced_in_the_settings(page, service):
    page.goto("/admin/projects")
    expect(page.locator("#table")).to_contain_text("No projects yet")
    project = Edited(service, "text,speed\nHello.,fast\n", background=True)
    service.plan_everything()
    page.reload()
    page.get_by_role("link", name="Edit book").click()
    expect(page.locator("#job-error")).to_contain_text("Row 2: 'fast'")
    press(page, "Settings")
    page.get_by_label("Format").select_option("flac")
    upload(page, "A new version", "book.csv", b"text\nHello.\n")
    press(page.get_by_role("dialog"), "Save")
    expect(line(page, "Hello.")).to_be_visible()
    assert project.get()["options"]["format"] == "flac"
