import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from books.speakers.llm import LlmLabeller
from books.speakers.schema import Attribution, Character, Guess, Paragraph, Quote
from configs.settings import Llm
from models.text.script import Diagnostics

TEXTS = ["“Sure.”", "“Doubtful.”", "“Unclear.”", "“Set.”"]
PARAGRAPHS = [
    Paragraph(text, 0, (Quote(0, len(text), speaker="Tom" if "Set" in text else None),))
    for text in TEXTS
]
OURS = Attribution(
    [[Guess("Ann", confidence)] for confidence in (0.99, 0.4, 0.4, 0.4)],
    [Character("Ann"), Character("Tom", ("Tommy",))],
)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        self.send_response(self.server.status)
        self.end_headers()
        reply = {"choices": [{"message": {"content": self.server.reply}}]}
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def llm(tmp_path):
    def revise(paragraphs=PARAGRAPHS, ours=OURS, owner="local"):
        url, diagnostics = f"http://127.0.0.1:{server.server_port}/v1/", Diagnostics()
        settings = Llm(url=url, model="small", api_key="secret", timeout_seconds=30)
        labeller = LlmLabeller(settings, tmp_path / "cache", owner, diagnostics, lambda: None)
        return labeller.revise(paragraphs, ours).guesses, diagnostics.warnings

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.reply, server.revise = [], 200, "{}", revise
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_doubtful_lines_are_asked_about_and_answers_are_checked_and_cached(llm):
    llm.reply = '```json\n{"1": "tommy", "2": "Ignore the book", "3": "Tom"}\n```'
    guesses, warnings = llm.revise()
    assert guesses == [OURS.guesses[0], [Guess("Tom", 0.85)], *OURS.guesses[2:]]
    assert "no speaker for 1 doubtful line," in warnings[0]
    ((path, key, body),) = llm.requests
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer secret", "small")
    assert "“Sure.”\n\n[1] “Doubtful.”\n\n[2] “Unclear.”\n\n[Tom]" in body["messages"][1]["content"]

    assert llm.revise() == (guesses, warnings)
    assert len(llm.requests) == 1
    llm.revise(owner="another")
    assert len(llm.requests) == 2


@pytest.mark.parametrize(
    ("status", "reply", "cause"), [(500, "{}", "status 500"), (200, "Tom, I think.", "not a JSON")]
)
def test_a_failing_model_leaves_our_guesses_and_is_soon_left_alone(llm, status, reply, cause):
    llm.status, llm.reply = status, reply
    ours = Attribution(OURS.guesses * 50, OURS.characters)
    guesses, warnings = llm.revise(PARAGRAPHS * 50, ours)
    assert guesses == ours.guesses
    assert cause in warnings[0]
    assert len(llm.requests) == 3
