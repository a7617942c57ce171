import base64
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import httpx2
import numpy as np

from models.audio.samples import Audio, to_pcm
from models.audio.wav import wav_bytes
from models.catalog.families.family import Family, SentClip
from models.engines.protocol import Outcome
from models.engines.remote.client import ServerClient
from models.engines.remote.pool import ServerPool
from models.errors import FailedTakeError, ModelUnavailableError, RunawayError, UnspeakableError
from models.hub import Report
from models.proofing.signal import longest_seconds
from models.references.reference import Reference, Tokens, text_as_tokens, text_of_tokens
from models.utterance import Utterance

RUNAWAY_LETTERS_PER_SECOND = 3


class RemoteEngine:
    """Each text is a request of its own: the servers' batch route drops seeds and parameters."""

    def __init__(self, entry: Family[Any], device: str) -> None:
        self._entry = entry
        options = entry.options
        http = httpx2.Client(
            headers={"Authorization": f"Bearer {options.api_key}"} if options.api_key else {},
            # A kept connection that the server has just closed would look like its fault.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        )
        self._servers = {
            model: ServerPool(
                ServerClient(http, entry.name, url, options.timeout_seconds) for url in urls
            )
            for model, urls in entry.servers.items()
        }
        self._voice = entry.default_voice
        self._clips: list[SentClip] = []

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        self._voice, self._clips = voice, []

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        """The server has the tokenizer, so what is kept is the prepared clip itself."""
        wav = wav_bytes(to_pcm(reference.audio.samples), reference.audio.sample_rate)
        return {
            "wav": np.frombuffer(wav, np.uint8),
            "transcript": text_as_tokens(reference.transcript),
        }

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        self.load_speakers([tokens], report)

    def load_speakers(self, speakers: Sequence[Tokens], report: Report) -> None:
        self._clips = [
            SentClip(
                f"data:audio/wav;base64,{base64.b64encode(tokens['wav'].tobytes()).decode()}",
                text_of_tokens(tokens["transcript"]),
            )
            for tokens in speakers
        ]

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Outcome]:
        """Send all the requests at once, so that the servers can batch them."""
        cancelled = threading.Event()
        pool = ThreadPoolExecutor(len(utterances), thread_name_prefix="request")
        try:
            futures = [
                pool.submit(_join, each, self.stream(each), cancelled) for each in utterances
            ]
            for future in futures:
                yield future.result()
        finally:
            cancelled.set()
            pool.shutdown(wait=False)

    def stream(self, utterance: Utterance) -> Generator[Audio, None, None]:
        """Stream wherever the server can, with or without a listener, so that the sound is one."""
        entry = self._entry
        body = entry.request(utterance, self._voice, self._clips) | {"response_format": "wav"}
        if entry.streams and utterance.manner.speed == 1:
            body["stream"] = True
        sent = {name: value for name, value in body.items() if value is not None}
        token_cap = utterance.manner.extra_params.get("max_new_tokens", entry.token_cap)
        return self._servers[sent["model"]].chunks(sent, token_cap)


def _join(
    utterance: Utterance, chunks: Generator[Audio, None, None], cancelled: threading.Event
) -> Outcome:
    received: list[Audio] = []
    try:
        with closing(chunks):  # Hanging up is what stops the server's work on it.
            for chunk in chunks:
                received.append(chunk)
                if cancelled.is_set():
                    break
    except FailedTakeError as error:
        # A runaway may pass the time limit before the limit of tokens.
        seconds = sum(len(chunk.samples) / chunk.sample_rate for chunk in received)
        is_runaway = seconds > longest_seconds(utterance.text, RUNAWAY_LETTERS_PER_SECOND)
        return RunawayError(str(error)) if is_runaway else error
    except (ModelUnavailableError, UnspeakableError) as error:
        return error
    samples = np.concatenate([chunk.samples for chunk in received])
    if not samples.any():
        return FailedTakeError("The server sent only silence. Check its log, then retry the job.")
    return Audio(samples, received[0].sample_rate)
