"""Starting a batch by dropping in files, following it, and acting on what needs attention."""

import csv
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from service.dashboard import batches
from tests.support.browser import assert_fits_a_phone, button, press, question_after, update
from tests.support.harness import book_of

MARKUP = "<img src=x onerror=alert(1)>"
GAP = "Chapter 1\n\nIt left.\n\nChapter 2\n\nIt came back.\n\nChapter 5\n\nThe end.\n"


def drop(page, *paths):
    """Drag real files and folders in, as from a file manager."""
    devtools = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": 800, "y": 200, "data": dragged}
        devtools.send("Input.dispatchDragEvent", event)


def folder_of(path, files):
    path.mkdir()
    for name, content in files.items():
        (path / name).write_text(content)
    return path


def summary_of(page, service):
    """Return the codes of each title's reasons for attention, in the batch that the page made."""
    text = service.http.get(page.locator("#open-batch").get_attribute("href") + "/summary.csv").text
    return {row["title"]: row["attention"] for row in csv.DictReader(text[1:].splitlines())}


def test_a_dropped_folder_becomes_a_batch_that_is_checked_and_downloaded(page, service, tmp_path):
    files = {
        "book 10.txt": GAP,
        "book 9.CSV": book_of("Fine."),
        f"x{MARKUP}.csv": book_of("MUTE"),
        "cover.jpg": "",
        ".DS_Store": "",
    }
    page.goto("/admin/batches")
    page.get_by_role("link", name="Start a batch").click()
    page.wait_for_load_state()
    drop(page, folder_of(tmp_path / "spring", files))
    expect(page.locator("#left-out")).to_contain_text("manuscripts: spring/cover.jpg.")
    assert_fits_a_phone(page)
    page.get_by_label("Name of the batch").fill(MARKUP)
    page.get_by_label("Voice", exact=True).fill("nobody")
    press(page, "Start rendering 3 titles")
    expect(page.locator("#problem")).to_contain_text("nobody")
    assert service.http.get("/v1/batches").json()["data"] == []
    page.get_by_label("Voice", exact=True).fill("")
    page.get_by_label("Format").select_option("flac")
    press(page, "Start rendering 3 titles")

    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#titles .title")).to_contain_text(["book 9", "book 10", MARKUP])
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled")
    press(page, "Retry")
    expect(button(page, "Retry")).to_be_disabled()
    service.finish_everything()
    update(page)
    expect(page.locator("#titles .badge")).to_have_text(["Succeeded", "Needs attention", "Failed"])
    expect(page.locator("#attention strong")).to_have_text(["Failed.", "Chapter gap."])
    assert page.locator("img").count() == 0
    assert_fits_a_phone(page)
    press(page, "Dismiss the chapter gap")
    expect(page.locator("#titles .badge")).to_have_text(["Succeeded", "Succeeded", "Failed"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    names = ZipFile(download.value.path()).namelist()
    assert [name.rpartition(".")[2] for name in names] == ["csv", *["flac"] * 4]

    assert "and its 3 jobs?" in question_after(page, "Delete")
    expect(page.get_by_role("heading", name="No batches yet")).to_be_visible()


def test_an_upload_carries_on_after_a_lost_response_and_a_refusal(page, service, tmp_path):
    folder = folder_of(tmp_path / "in", {f"{name}.txt": f"Book {name}." for name in "abc"})
    uploads = []

    def lose_the_second(route):
        uploads.append(route.fetch())
        route.fulfill(status=502) if len(uploads) == 3 else route.fulfill(response=uploads[-1])

    page.goto("/admin/batches/new")
    page.locator("#chooser").set_input_files(
        [{"name": p.name, "mimeType": "", "buffer": p.read_bytes()} for p in folder.glob("[ab]*")]
    )
    drop(page, folder / "c.txt")
    expect(button(page, "Start rendering 3 titles")).to_be_enabled()
    page.route("**/v1/books", lose_the_second)
    press(page, "Start rendering 3 titles")
    expect(page.locator("#problem")).to_contain_text("502")
    page.unroute("**/v1/books")
    (folder / "c.txt").unlink()
    press(page, "Upload the rest")
    expect(page.locator("#problem")).to_contain_text("1 file could not be uploaded")
    expect(page.locator("#files tbody tr").first).to_contain_text("c.txt")

    service.finish_everything()
    assert summary_of(page, service) == {"a": "", "b": "", "c": "failed"}

    (folder / "c.txt").write_text("Book c.")
    drop(page, folder / "c.txt")
    expect(page.locator("#files")).to_contain_text("Not uploaded yet")
    press(page, "Upload the rest")
    page.wait_for_url("**/admin/batches/batch_*")
    service.finish_everything()
    update(page)
    expect(page.locator("#status")).to_have_text("Succeeded")
    expect(page.locator("#titles .title")).to_have_text(["a", "b", "c"])


class TestRefusals:
    @pytest.fixture
    def environment(self, environment):
        return environment | {"RHAPSODE_LIMITS__BODY_MB": "0.1"}

    def test_a_file_over_the_limit_is_one_failed_title_however_often_it_is_tried(
        self, page, service, tmp_path
    ):
        page.goto("/admin/batches/new")
        drop(page, folder_of(tmp_path / "in", {"long.txt": "Word. " * 20_000}))
        for _ in range(2):
            press(page, "Start rendering 1 title")
            expect(page.locator("#problem")).to_contain_text("1 file could not be uploaded")
        assert summary_of(page, service) == {"long": "failed"}
        assert len(service.http.get("/v1/jobs").json()["data"]) == 1
        page.get_by_role("link", name="Go to the batch").click()
        expect(page.locator("#status")).to_have_text("Failed")
        page.get_by_role("link", name="Open long").click()
        expect(page.get_by_role("alert")).to_contain_text("larger than 0.1 MB")
        expect(button(page, "Retry")).to_be_disabled()


def test_options_can_change_after_the_first_files_response_is_lost(page, service):
    def lose(route):
        response = route.fetch()
        route.abort() if response.status == 202 else route.fulfill(response=response)

    page.goto("/admin/batches/new")
    upload = {"name": "a.txt", "mimeType": "", "buffer": b"Book a."}
    page.locator("#chooser").set_input_files(upload)
    page.route("**/v1/books", lose)
    press(page, "Start rendering")
    expect(page.locator("#problem")).to_contain_text("could not be sent")
    page.unroute("**/v1/books")
    page.get_by_label("Format").select_option("flac")
    press(page, "Start rendering")
    expect(page.locator("#titles .title")).to_have_text(["a"])
    service.finish_everything()
    jobs = service.http.get("/v1/jobs").json()["data"]
    assert [[each["name"][-4:] for each in job["outputs"]] for job in jobs] == [["flac"], []]


def test_a_long_batch_shows_its_unfinished_titles_and_can_stop_waiting(page, service, monkeypatch):
    monkeypatch.setattr(batches, "TITLES_PER_PAGE", 2)
    batch = service.http.post("/v1/batches", json={"size": 9}).json()["id"]
    service.book("speaker,text\nAnn,Hello.\n", title="Done", batch=batch)
    service.finish_everything()
    for title in "ABC":
        service.book(book_of("Hello."), title=title, batch=batch)
    page.goto(f"/admin/batches/{batch}")
    expect(page.locator("#attention")).to_contain_text("Give each one a voice in the cast, or use")
    expect(page.locator("#titles .title")).to_have_text(["A", "B"])
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#titles .title")).to_have_text(["C"])

    service.finish_everything()
    update(page)
    press(page, "Stop waiting")
    expect(page.locator("#status")).to_have_text("Needs attention")
    page.goto("/admin/jobs")
    page.get_by_label("Needs attention").check()
    press(page, "Search")
    expect(page.locator("tbody .title")).to_have_text(["Done"])


def test_only_its_owner_or_an_admin_opens_a_batch(service):
    service.become("ann")
    batch = service.http.post("/v1/batches", json={"title": "Ann's secret"}).json()["id"]
    job = service.book("speaker,text\nAnn,Hello.\n", batch=batch)
    url = f"/admin/batches/{batch}"
    calls = [
        *(("GET", url + path) for path in ("", "/zip", "/summary.csv")),
        *(("POST", f"{url}/{action}") for action in ("stop-waiting", "cancel", "retry")),
        ("DELETE", f"/admin/jobs/{job}/attention/uncast_speaker"),
        ("DELETE", url),
    ]
    assert "secret" in service.http.get("/admin/batches").text
    service.become("bob")
    assert "secret" not in service.http.get("/admin/batches").text
    assert {service.http.request(*call).status_code for call in calls} == {404}
    service.become("root", is_admin=True)
    assert {service.http.request(*call).status_code for call in calls} == {200, 204}
