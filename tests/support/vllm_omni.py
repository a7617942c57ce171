"""A stand-in for a vLLM-Omni server. It checks requests with that project's own class, is stricter
about fields that the real one would drop, and misbehaves when told to."""

import base64
import json
import struct
import sys
import threading
import types
import warnings
import zipfile
import zlib
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from models.audio.samples import to_pcm
from models.audio.wav import wav_bytes
from tests.support.clips import babble
from tests.support.harness import samples_of
from tests.support.servers import missing

_CLIP = {"ref_audio", "ref_text"}
_SAMPLER = {"temperature", "top_p", "top_k"}
_QWEN = {"task_type", "language", "non_streaming_mode", "initial_codec_chunk_frames"}
_COMMON = {"model", "input", "seed", "speed", "response_format"}
_STEPWISE = {"stream", "max_new_tokens"}
# By the end of its name: each model's rate, and the fields and parameters that take effect.
MODELS = {
    "CosyVoice3-0.5B-2512": (24000, _STEPWISE | _CLIP, _SAMPLER),
    "s2-pro": (44100, _STEPWISE | _CLIP, _SAMPLER),
    "tts-tiny": (44100, _STEPWISE | _CLIP | {"instructions"}, {"ming3_cfg", "temperature"}),
    "CustomVoice": (24000, _STEPWISE | _QWEN | {"voice", "instructions"}, _SAMPLER),
    "VoiceDesign": (24000, _STEPWISE | _QWEN | {"instructions"}, _SAMPLER),
    "Base": (24000, _STEPWISE | _QWEN | _CLIP | {"x_vector_only_mode"}, _SAMPLER),
    "TTS-2603": (24000, _STEPWISE | {"voice"}, {"cfg_alpha"}),
    "VoxCPM2": (48000, _STEPWISE | _CLIP, set()),
    "OmniVoice": (
        24000,
        _CLIP | {"language", "instructions"},
        {"num_inference_steps", "guidance_scale"},
    ),
}
NO_END_OF_SPEECH = "Qwen3-TTS Base did not emit codec EOS before its token budget (192/192)."


@cache
def request_class():
    """From the wheel, since the package imports only beside vLLM."""
    wheel = next(Path(sys.prefix, "wheels").glob("vllm_omni-*.whl"), None)
    if wheel is None:
        missing("The vllm-omni wheel, which `make test` downloads,")
    source = zipfile.ZipFile(wheel).read("vllm_omni/entrypoints/openai/protocol/audio.py")
    module = sys.modules["vllm_omni_audio"] = types.ModuleType("vllm_omni_audio")
    with warnings.catch_warnings(action="ignore"):
        exec(source, vars(module))
    return module.OpenAICreateSpeechRequest


def clip_of(uri):
    return samples_of(base64.b64decode(uri.partition(",")[2]))


def speech_for(body):
    """20 ms for each character, at a pitch that the seed and the instructions choose."""
    rate = _rules(body)[0]
    pitch = 250 + zlib.crc32(repr((body.get("seed"), body.get("instructions"))).encode()) % 500
    return to_pcm(babble(len(body["input"]) / 50, pitch, rate=rate)), rate


def _rules(body):
    return next(rules for end, rules in MODELS.items() if body["model"].endswith(end))


def _own_limit(body):
    if "CosyVoice3" in body["model"]:
        return 20 * len(body["input"].split())
    return {"Qwen": 4096, "open": 2000, "incl": 800}.get(body["model"][:4], 2048)


def _check(body):
    request = request_class().model_validate(body)
    _, fields, params = _rules(body)
    assert set(body) <= set(request_class().model_fields), "unknown fields"
    assert set(body) <= _COMMON | fields | {"extra_params"}, "fields that would be ignored"
    assert set(request.extra_params or ()) <= params, "parameters that would be ignored"
    assert request.speed == 1 or not request.stream, "speed in a stream"
    clips = request.ref_audio if isinstance(request.ref_audio, list) else [request.ref_audio]
    for samples, rate in map(clip_of, filter(None, clips)):
        assert 1 <= len(samples) / rate <= 30, "a clip's length"


class Server(ThreadingHTTPServer):
    """`faults` maps a word to what goes wrong, in turn, with the requests that hold it."""

    daemon_threads, block_on_close, request_queue_size = True, False, 128

    def __init__(self, port=0):
        request_class()
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.keys, self.faults = [], [], {}
        self.health = 200
        self.speak = speech_for
        self.barrier = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def inputs(self):
        return [body["input"] for body in self.requests]

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._answer(self.server.health if self.path == "/health" else 404, b"")

    def do_POST(self):
        assert self.path == "/v1/audio/speech"
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        server.keys.append(self.headers["Authorization"])
        due = (left for word, left in server.faults.items() if left and word in body["input"])
        fault = next(due, [None]).pop(0)
        try:
            _check(body)
        except (ValidationError, AssertionError) as error:
            self._refuse(400, str(error))
            return
        if server.barrier:
            server.barrier.wait()
        with suppress(ConnectionError):
            self._speak(body, fault)

    def _speak(self, body, fault):
        if fault == "die":
            self.server.health = 503
        elif fault == "stall":
            self.server.closing.wait()
        elif isinstance(fault, int):
            self._refuse(fault, "The reed is split.")
        elif fault == "no end of speech" and not body.get("stream"):
            self._refuse(500, NO_END_OF_SPEECH)
        elif fault in ("empty", "junk"):
            self._answer(200, b"<html>" * 20 * (fault == "junk"))
        else:
            pcm, rate = self.server.speak(body)
            pcm = pcm[:0] if fault == "no samples" else pcm * (fault != "silence")
            tokens = 1
            if fault == "runs on":
                tokens = body.get("max_new_tokens") or _own_limit(body)
            elif fault == "runs on, then cut":
                pcm, fault = np.tile(pcm, 100), "cut"
            send = self._send_events if body.get("stream") else self._send_file
            send(wav_bytes(pcm, rate), tokens, fault)

    def _send_file(self, wav, tokens, fault):
        self._answer(200, b"", {"X-VLLM-OMNI-OUTPUT-TOKENS": tokens})
        self._send([wav[:1000]] if fault in ("cut", "error event") else [wav], fault)

    def _send_events(self, wav, tokens, fault):
        unknown = struct.pack("<I", 0xFFFFFFFF)
        wav = wav[:4] + unknown + wav[8:40] + unknown + wav[44:]
        # Of an odd size, and the last one empty.
        chunks = [wav[:44], *(wav[at : at + 9001] for at in range(44, len(wav), 9001)), b""]
        events = [
            {"type": "speech.audio.delta", "audio": base64.b64encode(c).decode()} for c in chunks
        ]
        if fault in ("error event", "no end of speech"):
            message = "The reed is split." if fault == "error event" else NO_END_OF_SPEECH
            events.append({"type": "speech.audio.error", "error": {"message": message}})
        elif fault != "cut":
            events.append({"type": "speech.audio.done", "usage": {"output_tokens": tokens}})
        self._answer(200, b"", {"Content-Type": "text/event-stream"})
        self._send(
            [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events], fault
        )

    def _send(self, pieces, fault):
        self.wfile.write(pieces[0])
        while fault == "trickle" and not self.server.closing.wait(0.02):
            self.wfile.write(b": still here\n\n")
        self.wfile.write(b"".join(pieces[1:]))

    def _refuse(self, status, message):
        error = {"error": {"message": message, "type": "Error", "param": None, "code": status}}
        self._answer(
            status, json.dumps(error).encode(), {"Retry-After": 60} if status == 429 else {}
        )

    def _answer(self, status, content, headers=()):
        """With no length, so that only the content can tell a client that it was cut."""
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
