import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import suppress

import httpx2
import pytest

from rhapsode import Client
from tests.support.harness import book_of, lines, samples_of
from tests.support.servers import free_ports
from tests.support.waiting import until

GATED = book_of(*lines(5), "Wait at the GATE.", *lines(5, "Later"))


def test_a_book_is_rendered_once_from_a_folder_with_rival_modules(shell, tone):
    for rival in (
        "models/__init__.py",
        "books/__init__.py",
        "tasks.py",
        "store.py",
        "service.py",
        "configs.py",
    ):
        (shell.folder / rival).parent.mkdir(exist_ok=True)
        shell.write(rival, "raise SystemExit('the wrong module')")
    book = shell.write("b.csv", "chapter,speaker,text\nOne,Ann,Hello.\nTwo,Bob,Goodbye. Go.\n")
    arguments = ["render", book, "-o", "out", "--cast", "Ann=high", "--json"]
    first = shell.run(*arguments)
    assert first.survivors() == []
    assert "No voice is cast for 'Bob'" in first.stderr
    assert (first.json["status"], first.json["progress"]["cached"]) == ("succeeded", 0)
    files = shell.files("out")
    assert {name: samples_of(wav)[1] for name, wav in files.items()} == {
        "01-one.wav": 16000, "02-two.wav": 8000,
    }  # fmt: skip

    (shell.folder / "out/01-one.wav").rename(shell.folder / "out/01-old.wav")
    again = shell.spawn(sys.executable, "-m", "rhapsode", *arguments).ends_with(0)
    assert again.json["progress"]["cached"] == len(tone.spoken) == 3
    assert "also holds '01-old.wav'" in again.stderr
    assert shell.files("out")["01-one.wav"] == files["01-one.wav"]


def test_say_reads_standard_input_in_a_home_too_deep_for_a_socket(shell, tone):
    home = str(shell.folder / ("deep" * 30))
    said = shell.run("say", "-", "-o", "new/a.wav", stdin="Zoë; $(x)".encode(), RHAPSODE_HOME=home)
    assert (said.stdout, tone.spoken) == ("", ["Zoë; $(x)"])
    assert len(samples_of(shell.files("new")["a.wav"])[0]) == 9 * 80


def test_ctrl_c_parks_the_job_and_the_same_command_carries_on(shell, tone):
    arguments = ["render", shell.write("b.csv", GATED), "-o", "out", "--workers", "1", "--json"]
    tone.gate.touch()
    first = shell.start(*arguments)
    until(tone.pid_at_gate)
    first.press_ctrl_c()
    first.says("Parked")
    tone.gate.unlink()
    assert first.ends_with(130).survivors() == []

    shell.run("say", "Meanwhile.", "-o", "a.wav")
    _, parked = shell.run("jobs", "list", "--json").json
    assert parked["parked"]
    assert "Later 4." not in tone.spoken

    job = shell.run(*arguments).json
    assert (job["id"], job["status"]) == (parked["id"], "succeeded")
    assert job["progress"]["cached"] >= 5
    assert len(tone.spoken) == len(set(tone.spoken)) == 12


def test_a_second_command_attaches_and_takes_over_when_the_first_dies(shell, tone):
    tone.gate.touch()
    first = shell.start("render", shell.write("a.csv", GATED), "-o", "a", "--workers", "2")
    until(tone.pid_at_gate)
    guest = shell.run("say", "A guest.", "-o", "guest.wav", RHAPSODE_WORK__MAX_ATTEMPTS="9")
    assert "runs with other settings" in guest.stderr
    assert tone.journal[tone.spoken.index("A guest.")][0] in [p.pid for p in first.survivors()]

    second = shell.start("render", shell.write("b.csv", book_of("A second GATE.")), "-o", "b")
    until(lambda: "A second GATE." in tone.spoken)
    first.process.kill()
    tone.gate.unlink()
    second.ends_with(0)
    assert list(shell.files("b")) == ["01-b.wav"]
    until(lambda: first.survivors() == second.survivors() == [])


def test_a_service_with_no_workers_gets_the_commands_and_keeps_its_own_database(shell):
    shell.start("serve", "--port", "0", "--workers", "0").says("listening")
    shell.run("say", "Hello.", "-o", "a.wav")
    elsewhere = f"sqlite:///{shell.folder}/other.db"
    refused = shell.run("jobs", "--json", "list", RHAPSODE_DATABASE_URL=elsewhere, status=1)
    assert "another database" in refused.stderr


def test_commands_that_start_together_on_a_new_home_all_succeed(shell):
    texts = ["Short.", "A bit longer.", "The longest of the three."]
    commands = [shell.start("say", text, "-o", f"out/{len(text)}.wav") for text in texts]
    for command in commands:
        command.ends_with(0)
    lengths = {name: len(samples_of(wav)[0]) for name, wav in shell.files("out").items()}
    assert lengths == {f"{len(text)}.wav": len(text) * 80 for text in texts}


def test_a_failed_row_is_named_the_rest_is_saved_and_jobs_mends_it(shell, tone):
    server = ["--server", shell.start("serve", "--port", "0", "--workers", "1").url]
    book = shell.write("b.csv", "chapter,text\nA,Fine.\nB,RAISE.\n")
    failed = shell.run("render", book, "-o", "out", "--json", *server, status=1)
    assert "row 3, column text" in failed.stderr
    assert list(shell.files("out")) == ["01-a.wav"]
    job_id = failed.json["id"]
    assert "the reed split" in shell.run("jobs", *server, "show", job_id).stdout
    assert f"{job_id}  " in shell.run("jobs").stdout
    tone.mend()
    shell.run("jobs", "retry", job_id, *server)
    shell.run("jobs", "download", job_id, "-o", "out", *server)
    assert list(shell.files("out")) == ["01-a.wav", "02-b.wav"]
    assert "already ended" in shell.run("jobs", "cancel", job_id, *server, status=1).stderr
    shell.run("jobs", "delete", job_id, *server)
    assert shell.run("jobs", "list", "--json", *server).json == []


def test_a_terminal_gets_a_bar_with_the_time_left(shell, tone):
    tone.gate.touch()
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    arguments = ["rhapsode", "render", shell.write("b.csv", GATED), "-o", "out", "--workers", "1"]
    with subprocess.Popen(arguments, stderr=theirs, cwd=shell.folder, env=shell.env) as render:
        os.close(theirs)
        shown = b""
        try:
            while b" left" not in shown:
                shown += os.read(ours, 1024)
        finally:
            tone.gate.unlink()
        with suppress(OSError):  # The terminal closes with the command.
            while os.read(ours, 1024):
                pass
    os.close(ours)
    assert render.returncode == 0
    assert b"% |" in shown
    assert b"/11 segments" in shown


def test_a_dry_run_prints_the_script_and_says_nothing(shell, tone):
    book = shell.write("b.csv", "chapter,speaker,text\nA,Ann,One  two.\n")
    script = shell.run("render", book, "--dry-run", "--json", "--cast", "Ann=high").json
    line = {"row": 2, "text": "One  two.", "spoken": "One two.", "speaker": "Ann", "voice": "high"}
    line |= {"phonemes": None, "confidence": None}
    assert [(each["title"], each["lines"]) for each in script["chapters"]] == [("A", [line])]
    assert (script["warnings"], tone.spoken) == ([], [])


@pytest.mark.parametrize(
    ("arguments", "env", "says"),
    [
        ("render bad.csv -o out", {}, "row 2, column speed"),
        ("render none.csv -o out", {}, "does not exist"),
        ("render bad.csv", {}, "-o"),
        ("say Hi -o bad.csv/a.wav", {}, "Cannot write in bad.csv"),
        ("say Hi -o a.xyz", {}, ".wav"),
        ("say Hi -o a.wav --server 127.0.0.1:{port}", {}, "Cannot reach"),
        ("say Hi -o a.wav", {"RHAPSODE_HOEM": "x"}, "RHAPSODE_HOEM"),
        ("say Hi -o a.wav", {"RHAPSODE_HOME": "bad.csv"}, "bad.csv"),
        (
            "migrate",
            {"RHAPSODE_DATABASE_URL": "postgresql://u:hunter2@127.0.0.1:{port}/x"},
            "is unav",
        ),
        ("worker", {"RHAPSODE_STORAGE_URL": "file:///dev/null/x"}, "could not start. The storage"),
        ("worker --check", {}, "no live worker"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(shell, arguments, env, says):
    shell.write("bad.csv", "text,speed\nHi.,fast\n")
    [port] = free_ports(1)
    env = {name: value.format(port=port) for name, value in env.items()}
    command = shell.start(*arguments.format(port=port).split(), **env)
    assert command.process.wait() in (1, 2)
    assert says in command.stderr
    assert "Traceback" not in command.stderr
    assert "hunter2" not in command.stderr
    assert (command.stdout, command.survivors()) == ("", [])
    assert not (shell.folder / "out").exists()


def test_serve_stops_cleanly_on_sigterm_with_a_stream_open(shell):
    server = shell.start("serve", "--port", "0", "--workers", "0")
    with Client(server.url) as client:
        job_id = client.submit("Nobody serves this.").id
    with httpx2.stream("GET", f"{server.url}/v1/jobs/{job_id}/events") as events:
        server.process.send_signal(signal.SIGTERM)
        assert events.read().startswith(b"event: progress")
    assert server.ends_with(0).survivors() == []


def test_help_imports_nothing_heavy(shell):
    code = "import sys, rhapsode.cli as cli; cli.main(['-h'], standalone_mode=False)"
    code += "; print(*sys.modules)"
    loaded = set(shell.spawn(sys.executable, "-c", code).ends_with(0).stdout.split())
    assert "click" in loaded
    assert not loaded & {"pydantic", "httpx2", "numpy", "sqlalchemy", "celery", "fastapi", "yaml"}
