"""A stream's first sound through OpenAI's client, with Piper warm and nothing cached."""

import time
from collections.abc import Iterator

from openai import OpenAI

from benchmarks.speed.trial import MissingError, Trial, Wait
from benchmarks.speed.warm_service import warm_service

CHARACTERS = 60_000
FORMATS, REQUESTS_EACH = ("pcm", "mp3"), 15
# More than any format's header, so that what is timed is sound.
FIRST_BYTES = 2000
SHORTEST_PARAGRAPH = 300


def measure(trial: Trial) -> Iterator[Wait]:
    texts = [line for line in trial.lines if len(line) >= SHORTEST_PARAGRAPH]
    if len(texts) < len(FORMATS) * REQUESTS_EACH:
        raise MissingError(f"Use a book with more rows of {SHORTEST_PARAGRAPH} characters.")
    with warm_service(trial) as service:
        client = OpenAI(base_url=f"{service.url}/v1", api_key="any")
        for name in FORMATS:
            times = [time_stream(client, texts.pop(0), name) for _ in range(REQUESTS_EACH)]
            yield Wait.usual(f"A stream's first audio, as `{name}`", times)


def time_stream(client: OpenAI, text: str, format_name: str) -> float:
    started, first, size = time.perf_counter(), None, 0
    with client.audio.speech.with_streaming_response.create(
        model="tts-1", voice="alloy", input=text, response_format=format_name, stream_format="audio"
    ) as response:
        for piece in response.iter_bytes():
            size += len(piece)
            if first is None and size >= FIRST_BYTES:
                first = time.perf_counter() - started
    if first is None:
        raise SystemExit("A stream had no audio.")
    return first
