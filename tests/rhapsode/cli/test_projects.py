import re
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from rhapsode.cli import main


@pytest.fixture
def run(service, client_through, monkeypatch, tmp_path):
    def work_after_each_post(request, response):
        if request.method == "POST":
            service.finish_everything()
        return response

    client = client_through(work_after_each_post)
    monkeypatch.setattr("rhapsode.cli.connection.connect", lambda *_, **__: nullcontext(client))
    monkeypatch.setattr("rhapsode.cli.handle_interrupts", lambda _handler: None)
    monkeypatch.chdir(tmp_path)

    def invoke(command, status=0):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def test_a_book_is_exported_sent_back_and_rendered_again(run, service, tone, tmp_path):
    (tmp_path / "names.csv").write_text("Niamh,Neev")
    (tmp_path / "book.csv").write_text("text\nNiamh came.\nIt rained.\n")
    run("lexicons add ours names.csv")
    assert run("lexicons") == "ours  1 word\n"
    run("render book.csv -o out --stored-lexicon ours --format flac --subtitles")
    [project] = re.findall(r"(project_\w+) .* 2 lines  book\n", run("projects"))

    run(f"projects export {project} -o lines.csv")
    lines = tmp_path / "lines.csv"
    lines.write_bytes(lines.read_bytes().replace(b"rained", b"rained on"))
    first = service.http.get(f"/v1/projects/{project}/lines").json()["data"][1]["id"]
    service.http.patch(f"/v1/projects/{project}/lines/{first}", json={"text": "It rained hard."})
    assert "has 1 conflict" in run(f"render lines.csv -o out --project {project}")
    assert tone.spoken == ["Neev came.", "It rained.", "It rained on."]
    assert "It rained hard." in run(f"projects show {project}")
    assert run(f"projects render {project} --dry-run --seed 0 --speed 2").startswith("2 of 2 ")
    assert "0 segments generated" in run(f"projects render {project} -o again")
    assert {".flac", ".srt"} <= {path.suffix for path in (tmp_path / "again").iterdir()}
    run(f"projects render {project} -o again --no-proof --no-subtitles --chapters 1-")
    kept = service.http.get(f"/v1/projects/{project}").json()["options"]
    assert kept == {"stored_lexicon": "ours", "format": "flac", "proof": False, "chapters": "1-"}

    assert "project column" in run(f"batch submit . --project {project}", status=2)
    run(f"projects delete {project}")
    assert "no project" in run(f"projects show {project}", status=1)
