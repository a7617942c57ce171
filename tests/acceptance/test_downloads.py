"""Voices come from a hub on first need. This one runs on loopback, and can misbehave."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.waiting import until

VOICE = "en_US-ljspeech-medium"
WEIGHTS = f"{VOICE}.onnx"


class Hub(ThreadingHTTPServer):
    def __init__(self, weights, config):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {WEIGHTS: weights.read_bytes(), f"{WEIGHTS}.json": config.read_bytes()}
        hashes = {n: {"md5_digest": hashlib.md5(c).hexdigest()} for n, c in self.files.items()}
        voice = {"language": {"code": "en_US"}, "num_speakers": 1, "speaker_id_map": {}}
        self.files["voices.json"] = json.dumps({VOICE: voice | {"files": hashes}}).encode()
        self.requests = []
        self.second_half = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        self.server.requests.append((self.command, name))
        content = self.server.files.get(name, b"")
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", f'"{hashlib.sha1(name.encode()).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return name, content

    def do_GET(self):
        name, content = self.do_HEAD()
        self.wfile.write(content[: len(content) // 2])
        if name == WEIGHTS:
            self.server.second_half.wait()
        self.wfile.write(content[len(content) // 2 :])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(piper_files, piper_shell):
    with Hub(*piper_files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        piper_shell.env |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(piper_shell.folder / "hub"),
            "HF_ASSETS_CACHE": str(piper_shell.folder / "assets"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "HF_HUB_OFFLINE": "0",
        }
        yield server
        server.second_half.set()
        server.shutdown()


def test_a_voice_downloads_once_with_progress_and_again_only_if_damaged(hub, piper_shell):
    shell = piper_shell
    first = shell.start("render", shell.write("b.csv", "text\nOne.\nTwo.\n"), "-o", "out")
    first.says(f"Downloading {WEIGHTS}")
    until(lambda: 0.2 < (shell.run("jobs", "--json").json[0]["activity"]["fraction"] or 0) <= 0.5)
    hub.second_half.set()
    first.ends_with(0)
    assert hub.requests.count(("GET", WEIGHTS)) == 1

    hub.requests.clear()
    shell.run("say", "Three.", "-o", "a.wav")
    assert hub.requests == []

    next((shell.folder / "hub").rglob(WEIGHTS)).write_bytes(b"damaged")
    shutil.rmtree(shell.folder / "assets")  # What was made from the weights would serve.
    shell.run("pull", RHAPSODE_ASR__MODE="off", RHAPSODE_ENGINES__KOKORO__DEVICES="[]")
    assert hub.requests.count(("GET", WEIGHTS)) == 1

    prepared = set((shell.folder / "assets").rglob("*"))
    shell.run("say", "Four.", "-o", "a.wav", HF_HUB_OFFLINE="1")
    assert prepared == set((shell.folder / "assets").rglob("*")) != set()


@pytest.mark.parametrize("absent", ["voices.json", WEIGHTS])
def test_a_download_that_fails_is_named(hub, piper_shell, absent):
    del hub.files[absent]
    said = piper_shell.run(
        "say", "Hi.", "-o", "a.wav", RHAPSODE_WORK__LOAD_PATIENCE_SECONDS="0", status=1
    )
    assert f"Cannot download {absent}" in said.stderr
