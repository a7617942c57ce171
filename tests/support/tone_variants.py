"""Kinds of the tone engine."""

import time
from dataclasses import replace

import numpy as np

from models.audio.samples import Audio
from models.utterance import Utterance
from tests.support.tone import ToneEngine, ToneEntry, ToneParams


class StrictParams(ToneParams, frozen=True):
    max_new_tokens: int | None = None
    task_type: str | None = None
    x_vector_only_mode: bool = False


class StrictEntry(ToneEntry):
    engine = "tests.support.tone_variants:StrictEngine"
    follows_instructions = False
    Params = StrictParams


class StrictEngine(ToneEngine):
    def speak(self, utterances):
        plain = [Utterance(each.text, replace(each.manner, extra_params={})) for each in utterances]
        return super().speak(plain)


class QuietEntry(ToneEntry):
    engine = "tests.support.tone_variants:QuietEngine"


class QuietEngine(ToneEngine):
    """A fifth as loud, or a tenth for a WHISPER."""

    def speak(self, utterances):
        for utterance, audio in zip(utterances, super().speak(utterances), strict=True):
            yield replace(audio, samples=audio.samples / (10 if "WHISPER" in utterance.text else 5))


class DripEntry(ToneEntry):
    engine = "tests.support.tone_variants:DripEngine"


class DripEngine(ToneEngine):
    """Streams its tone in uneven chunks. It can stop halfway: HOLD waits while the gate exists,
    and then SNAP raises, the first time. With WAVER it comes out differently the second time."""

    def stream(self, utterance):
        text = utterance.text
        is_first_try = text not in (self.folder / "journal").read_text()
        (audio,) = self.speak([utterance])
        samples = audio.samples * (0.5 if "WAVER" in text and not is_first_try else 1)
        half = len(samples) // 2
        yield from self._pieces(samples[:half], 3 if is_first_try else 2)
        while "HOLD" in text and (self.folder / "gate").exists():
            time.sleep(0.02)
        if "SNAP" in text and is_first_try:
            raise RuntimeError("the string snapped")
        yield from self._pieces(samples[half:], 7)
        yield Audio(samples[:0], self.rate)

    def _pieces(self, samples, count):
        return (Audio(piece, self.rate) for piece in np.array_split(samples, count))
