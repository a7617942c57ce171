"""The service tells nobody anything."""

import shutil
import subprocess
import sys

import pytest

from tests.support.servers import missing

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
# Native code opens sockets of its own, so the system calls are watched. The network namespace is
# empty, so that nothing leaves the machine even if this test fails.
TRACING = "unshare -rn strace -f --seccomp-bpf -e trace=connect,sendto,sendmsg,sendmmsg -o"


@pytest.fixture
def connections_of(piper_shell, tmp_path):
    """Runs a command as users do, and returns the network calls of all its processes."""
    can_trace = shutil.which("unshare") and not subprocess.call(
        [*TRACING.split(), tmp_path / "calls", "true"]
    )
    if not can_trace:
        missing("strace, in a network namespace")
    for name in ("CI", "DO_NOT_TRACK", "HF_HUB_OFFLINE", *SWITCHES):
        piper_shell.env.pop(name, None)

    def run(*command, **env):
        piper_shell.spawn(*TRACING.split(), "calls", *command, **env).ends_with(0)
        return [call for call in (tmp_path / "calls").read_text().splitlines() if "AF_INET" in call]

    return run


def test_a_render_with_cached_models_tries_no_connection(
    connections_of, piper_shell, whisper_tiny, tmp_path
):
    connecting = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"
    assert len(connections_of(sys.executable, "-c", connecting)) == 1

    book = piper_shell.write("book.csv", "text\nThe baker opened her shop.\n")
    (temporary := tmp_path / "temporary").mkdir()
    command = ("rhapsode", "render", book, "-o", "out", "--proof", "--workers", "1")
    env = {"RHAPSODE_ASR__MODEL": whisper_tiny.name, "TMPDIR": str(temporary)}
    assert connections_of(*command, **env) == []
    assert list(piper_shell.files("out")) == ["01-book.wav"]
    assert list(temporary.glob(".*")) == []  # ONNX Runtime's telemetry keeps a file there.


@pytest.mark.parametrize("program", ["rhapsode.cli", "tasks.runtime.process"])
def test_telemetry_is_off_before_its_libraries_load(piper_shell, program):
    script = f"""
import os, sys
def watch(event, details):
    if event == "import" and details[0] in ("onnxruntime", "huggingface_hub"):
        assert [os.environ[name] for name in {SWITCHES}] == ["1", "1"], details[0]
sys.addaudithook(watch)
import {program}, onnxruntime, huggingface_hub
"""
    piper_shell.spawn(sys.executable, "-c", script, **dict.fromkeys(SWITCHES, "0")).ends_with(0)
