"""Sends one request to one server, and turns whatever goes wrong into one of our own errors."""

import base64
import io
import json
import time
import wave
from collections.abc import Generator, Iterator
from typing import Any

import httpx2
import numpy as np

from models.audio.samples import Audio, from_pcm
from models.errors import (
    FailedTakeError,
    ModelUnavailableError,
    RunawayError,
    ServerDownError,
    UnspeakableError,
)

CONNECT_SECONDS = 5
HEALTH_SECONDS = 10
MAX_RESPONSE_BYTES = 64 * 2**20  # This is eight minutes of speech, for a text of half a minute.
MAX_REASON_CHARACTERS = 500
STREAM_HEADER_BYTES = 44
_BUSY = (408, 429, 502, 503, 504)
_REFUSED = (400, 413, 422)
# Qwen3-TTS reports a clone that ran into its limit as an error with these words.
_RAN_ON = "did not emit codec EOS"


class ServerBusyError(ServerDownError):
    def __init__(self, message: str, retry_after_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class _BadResponseError(Exception):
    pass


class ServerClient:
    def __init__(self, http: httpx2.Client, engine: str, url: str, timeout_seconds: float) -> None:
        self._http = http
        self._engine = engine
        self._url = url.rstrip("/").removesuffix("/v1")
        self._timeout_seconds = timeout_seconds
        # Job owners read these messages, so the URL's password is left out.
        self._name = f"The server of {engine} at {httpx2.URL(url).netloc.decode()}"

    def chunks(self, body: dict[str, Any], token_cap: int | None) -> Iterator[Audio]:
        """Only an error from a server that was healthy just before is held against the text."""
        self._check_health()
        deadline = time.monotonic() + self._timeout_seconds
        timeout = httpx2.Timeout(self._timeout_seconds, connect=CONNECT_SECONDS)
        url = f"{self._url}/v1/audio/speech"
        try:
            with self._http.stream("POST", url, json=body, timeout=timeout) as response:
                if response.status_code != httpx2.codes.OK:
                    raise self._refusal(response, b"".join(_pieces(response, deadline)))
                read = _read_events if body.get("stream") else _read_file
                tokens = yield from read(response, deadline)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise self._down(error) from error
        except (httpx2.TimeoutException, TimeoutError) as error:
            raise FailedTakeError(
                f"{self._name} did not finish this in {self._timeout_seconds:g} seconds. Raise "
                f"engines.{self._engine}.options.timeout_seconds or lower batch_size, then retry. "
                "If only this text is slow, give it another seed."
            ) from error
        except (httpx2.HTTPError, _BadResponseError) as error:
            raise self._failed(str(error) or type(error).__name__) from error
        if token_cap and tokens >= token_cap:
            raise RunawayError(
                f"Model {self._engine} reached its limit of {token_cap} tokens without finishing "
                "this text. Raise max_new_tokens, or give it another seed."
            )

    def _check_health(self) -> None:
        seconds = min(HEALTH_SECONDS, self._timeout_seconds)
        try:
            response = self._http.get(f"{self._url}/health", timeout=seconds)
        except httpx2.HTTPError as error:
            raise self._down(error) from error
        # A gateway may not pass this route on, and then only the request itself can tell.
        if response.is_server_error:
            raise self._down(f"its health check answers {response.status_code}")

    def _refusal(self, response: httpx2.Response, content: bytes) -> Exception:
        status = response.status_code
        reason = _reason(content) or response.reason_phrase
        if status in _REFUSED:
            return UnspeakableError(f"{self._name} refused this: {reason}.")
        if status in _BUSY:
            wait = response.headers.get("Retry-After", "")
            return ServerBusyError(
                f"{self._name} is busy ({status}: {reason}).",
                float(wait) if wait.isdecimal() else 0,
            )
        if response.is_server_error:
            return self._failed(f"{status}, {reason}")
        return ModelUnavailableError(
            f"{self._name} answers {status}: {reason}. "
            f"Check servers, model and api_key in engines.{self._engine}.options, then retry."
        )

    def _down(self, cause: object) -> ServerDownError:
        return ServerDownError(
            f"{self._name} is down ({str(cause) or type(cause).__name__}). "
            f"Start it, or check engines.{self._engine}.options.servers."
        )

    def _failed(self, cause: str) -> FailedTakeError | RunawayError:
        if _RAN_ON in cause:
            return RunawayError(
                f"Model {self._engine} reached its limit of tokens without finishing this text. "
                "Raise max_new_tokens, or give it another seed."
            )
        return FailedTakeError(
            f"{self._name} failed on this ({cause.rstrip('.')}). Check its log, then retry the job."
        )


def _pieces(response: httpx2.Response, deadline: float) -> Iterator[bytes]:
    """Read until a deadline. A time-out for each read would never end a response that trickles."""
    size = 0
    for piece in response.iter_bytes():
        if time.monotonic() > deadline:
            raise TimeoutError
        if (size := size + len(piece)) > MAX_RESPONSE_BYTES:
            raise _BadResponseError(f"its answer is over {MAX_RESPONSE_BYTES // 2**20} MB")
        yield piece


def _read_file(response: httpx2.Response, deadline: float) -> Generator[Audio, None, int]:
    """Returns how many tokens the server says that it made."""
    rate, frames, pcm = _parse_wav(b"".join(_pieces(response, deadline)))
    if not pcm or len(pcm) != 2 * frames:
        raise _BadResponseError("its audio is cut short" if pcm else "it sent no audio")
    yield _audio(pcm, rate)
    tokens = response.headers.get("X-VLLM-OMNI-OUTPUT-TOKENS", "")
    return int(tokens) if tokens.isdecimal() else 0


def _read_events(response: httpx2.Response, deadline: float) -> Generator[Audio, None, int]:
    """The first chunks hold a WAV header. Without the last event, the rest may be missing."""
    pending, rate, has_audio = b"", 0, False
    kept = {"Content-Type": response.headers.get("Content-Type", "")}
    pieces = _pieces(response, deadline)
    limited = httpx2.Response(200, headers=kept, content=pieces, request=response.request)
    for event in httpx2.EventSource(limited, max_event_size=None):
        try:
            data = json.loads(event.data)
            kind = data["type"]
            pending += base64.b64decode(data.get("audio") or "", validate=True)
            tokens = int((data.get("usage") or {}).get("output_tokens") or 0)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise _BadResponseError("it sent an event that cannot be read") from error
        if kind == "speech.audio.error":
            raise _BadResponseError(_reason(event.data.encode()))
        if not rate and len(pending) >= STREAM_HEADER_BYTES:
            rate, pending = _parse_wav(pending)[0], pending[STREAM_HEADER_BYTES:]
        if rate and (whole := len(pending) // 2 * 2):
            yield _audio(pending[:whole], rate)
            pending, has_audio = pending[whole:], True
        if kind == "speech.audio.done":
            if not has_audio:
                raise _BadResponseError("it sent no audio")
            return tokens
    raise _BadResponseError("its stream ended early")


def _parse_wav(content: bytes) -> tuple[int, int, bytes]:
    """Return the rate, the claimed frame count and the samples. libsndfile would hide a cut."""
    if not content:
        raise _BadResponseError("it sent no audio")
    try:
        with wave.open(io.BytesIO(content)) as wav:
            if (wav.getnchannels(), wav.getsampwidth()) != (1, 2) or not wav.getframerate():
                raise _BadResponseError("its audio is not 16-bit mono")
            return wav.getframerate(), wav.getnframes(), wav.readframes(len(content))
    except (wave.Error, EOFError, RuntimeError) as error:
        raise _BadResponseError("its answer is not WAV audio") from error


def _audio(pcm: bytes, rate: int) -> Audio:
    return Audio(from_pcm(np.frombuffer(pcm, np.int16)), rate)


def _reason(content: bytes) -> str:
    """Return the server's own message, whether or not it comes in OpenAI's shape."""
    try:
        reason = str(json.loads(content)["error"]["message"])
    except (ValueError, LookupError, TypeError):
        reason = content.decode(errors="replace")
    printable = "".join(c if c.isprintable() else " " for c in reason[:MAX_REASON_CHARACTERS])
    return " ".join(printable.split()).rstrip(".")
