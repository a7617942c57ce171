"""The page of voices."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from store import tables
from tests.support.browser import assert_fits_a_phone, button, press, question_after, update, upload
from tests.support.clips import babble, wav_of
from tests.support.tone import MimicEntry
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("use_mimic")


def fill_in(page, name, pitch, transcript=""):
    for label, value in (("Name", name), ("Consent", "Given"), ("Transcript", transcript)):
        page.get_by_label(label, exact=True).fill(value)
    upload(page, "Clip", "clip.wav", wav_of(babble(2, pitch)))


def test_a_voice_is_replaced_only_after_a_question_and_can_be_kept_after_all(page, service):
    page.goto("/admin/voices")
    row = page.locator("#uploaded tbody tr")
    fill_in(page, "Ann", 300, "The original.")
    button(page, "Add the voice").dblclick()
    expect(row).to_contain_text("Preparing")
    service.finish_everything()
    assert page.questions == []

    page.says_yes = False
    fill_in(page, "ANN", 500, "The replacement.")
    assert "Replace" in question_after(page, "Add the voice")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert len(service.rows(tables.voices)) == 1
    page.says_yes = True
    press(page, "Add the voice")
    expect(row).to_contain_text("The replacement.")
    expect(button(row, "Delete")).to_have_count(0)
    assert_fits_a_phone(page)
    press(row, "Withdraw")
    expect(row).to_contain_text("The original.")
    expect(row.locator(".badge")).to_have_text("Ready")
    assert "“Ann”" in question_after(page, "Delete Ann")
    expect(row).to_have_count(0)


def test_only_a_voice_that_an_earlier_release_fitted_is_offered_a_refit(page, service, monkeypatch):
    page.goto("/admin/voices")
    row = page.locator("#uploaded tbody tr")
    fill_in(page, "Zoë O'Hara", 300, "Words.")
    press(page, "Add the voice")
    expect(row).to_contain_text("Preparing")
    service.finish_everything()
    earlier = (MimicEntry.cloning.encoder_revision,)
    upgraded = replace(MimicEntry.cloning, encoder_revision="new", earlier_revisions=earlier)
    monkeypatch.setattr(MimicEntry, "cloning", upgraded)
    update(page)
    assert "cannot be undone" in question_after(page, "Refit")
    expect(button(row, "Withdraw")).to_be_visible()
    service.finish_everything()
    update(page)
    expect(row.locator("button")).to_have_text(["Listen", "Delete"])
    assert "new" in [each.encoder_revision for each in service.rows(tables.voice_references)]


def test_a_clip_with_no_speech_stays_listed_with_the_reason(page, service, whisper):
    whisper.transcribe = lambda _audio: None
    page.goto("/admin/voices")
    row = page.locator("#uploaded tbody tr")
    for transcript, badge in (("", "Failed"), ("Words.", "Ready"), ("", "Ready")):
        fill_in(page, "Ann", 300, transcript)
        press(page, "Add the voice")
        expect(row).to_contain_text("Preparing")
        service.finish_everything()
        update(page)
        expect(row.locator(".badge")).to_have_text(badge)
        assert ("hears no speech" in row.inner_text()) == (not transcript)
    expect(row).to_contain_text("The replacement failed")


def test_back_forward_and_reload_leave_no_half_filled_form(page, tmp_path):
    (tmp_path / "clip.wav").write_bytes(wav_of(babble(2)))
    page.goto("/admin")
    page.goto("/admin/voices")
    voices = page.locator("#stock li:visible")
    count = voices.count()
    for away, back in ((page.go_back, page.go_forward), (page.reload, lambda: None)):
        page.get_by_label("Name", exact=True).fill("Ann")
        page.get_by_label("Clip").set_input_files(tmp_path / "clip.wav")
        page.get_by_label("Find a voice").fill("no such voice")
        away(), back()
        for label in ("Clip", "Find a voice"):
            expect(page.get_by_label(label)).to_have_value("")
        expect(voices).to_have_count(count)


def test_leaving_during_an_audition_leaves_no_job(page, service):
    page.goto("/admin/voices")
    page.get_by_role("button", name="Listen").first.click()
    expect(page.locator("#auditioning")).to_contain_text("Waiting for")
    page.goto("/admin/workers")
    until(lambda: not service.rows(tables.jobs))


@pytest.fixture
def with_piper(environment):
    del environment["RHAPSODE_ENGINES__PIPER__DEVICES"]


def test_voices_are_found_by_the_name_of_their_language(with_piper, page):
    page.goto("/admin/voices")
    for name in ("German", "deutsch"):
        page.get_by_label("Find a voice").fill(name)
        shown = page.locator("#stock li:visible").all_inner_texts()
        assert shown
        assert all("German, de" in each for each in shown)
    expect(page.get_by_text("No voice matches")).to_be_hidden()
    page.get_by_label("Find a voice").fill("Klingon")
    expect(page.get_by_text("No voice matches")).to_be_visible()
