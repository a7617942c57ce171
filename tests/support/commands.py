"""Runs the installed `rhapsode` command as a user would."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import PATIENCE_SECONDS, until

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent
TABLES = ("report.csv", "metadata.csv")


class Command:
    """One run, in a process group of its own, as a shell would give it."""

    def __init__(self, arguments, env, folder, number, stdin):
        self._out, self._err = (folder / f"command-{number}.{name}" for name in ("out", "err"))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                arguments, env=env, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=err,
                process_group=0,
            )  # fmt: skip
        with self.process.stdin:
            self.process.stdin.write(stdin)

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def json(self):
        return json.loads(self.stdout)

    def ends_with(self, status):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.stderr
        assert "Traceback" not in self.stderr, self.stderr
        return self

    def says(self, pattern):
        def search():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.stderr)
            assert found or not has_ended, self.stderr
            return found

        return until(search)

    @property
    def url(self):
        return self.says(r"listening on (http://[\d.]+:\d+)")[1]

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                in_group = os.getpgid(process.pid) == self.process.pid
                if in_group and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def kill(self):
        for process in self.survivors():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Shell:
    def __init__(self, folder, env):
        self.folder = folder
        self.env = {**os.environ, "PYTHONPATH": str(ROOT), **env}
        self.env["PATH"] = f"{SCRIPTS}{os.pathsep}{self.env['PATH']}"
        self._commands = []

    def spawn(self, *arguments, stdin=b"", **env):
        number = len(self._commands)
        self._commands.append(Command(arguments, self.env | env, self.folder, number, stdin))
        return self._commands[-1]

    def start(self, *arguments, **env):
        return self.spawn("rhapsode", *arguments, **env)

    def run(self, *arguments, status=0, **env):
        return self.start(*arguments, **env).ends_with(status)

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def files(self, name):
        """All but the report and the metadata sheet."""
        paths = sorted((self.folder / name).iterdir())
        return {path.name: path.read_bytes() for path in paths if path.name not in TABLES}

    def close(self):
        for command in self._commands:
            command.kill()
