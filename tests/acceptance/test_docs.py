"""Runs the examples that are marked `bash` or `python`, and checks those marked `yaml`."""

import re
import shutil
import sys

import pytest

from configs.loading import load_settings
from tests.support.commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    found = [code for page in PAGES for code in pattern.findall(page.read_text())]
    assert found
    return found


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_examples_run(piper_shell):
    shutil.copytree(ROOT / "examples", piper_shell.folder / "examples")
    url = piper_shell.start("serve", "--port", "0").url
    for language, interpreter in (("bash", ["bash", "-ec"]), ("python", [sys.executable, "-c"])):
        for code in examples(language):
            piper_shell.spawn(*interpreter, code.replace("http://127.0.0.1:8000", url)).ends_with(0)
    assert list(piper_shell.files("out")) == ["01-the-last-crossing.wav", "02-the-far-bank.wav"]


def test_the_example_settings_load(tmp_path):
    for code in examples("yaml"):
        (tmp_path / "c.yaml").write_text(code)
        assert load_settings(tmp_path / "c.yaml", {}) != load_settings(None, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    links = [
        (page.parent / path if path else page, anchor)
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text)
    ]
    links += [(ROOT / path, "") for path in re.findall(r"`(\w+/[\w/]+\.py)`", text)]
    assert [target for target, _ in links if not target.exists()] == []
    assert [(to, anchor) for to, anchor in links if anchor and anchor not in anchors(to)] == []
