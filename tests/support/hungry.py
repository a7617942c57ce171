"""A stand-in for a large model: it batches, needs a module, and has only so much memory."""

import json
from typing import ClassVar

from tests.support.tone import MimicEntry, ToneEngine, ToneEntry


class HungryEntry(MimicEntry):
    engine = "tests.support.hungry:HungryEngine"
    needs = ("json",)
    memory_mb = 100
    speaks_in_parallel = True


class HungryEngine(ToneEngine):
    room = 99
    batches: ClassVar[list] = []

    def __init__(self, entry, device):
        super().__init__(entry, device)
        self.device = device

    def encode(self, reference, params, report):
        self.batches.append((self.device, "encode"))
        return super().encode(reference, params, report)

    def speak(self, utterances):
        self.batches.append((self.device, len(utterances)))
        if len(utterances) > self.room or any("HUGE" in each.text for each in utterances):
            raise RuntimeError("MPS backend out of memory")
        return super().speak(utterances)


class MixingEntry(HungryEntry):
    """Like Kokoro, it mixes stock voices in a batch, and takes two batches at once."""

    engine = "tests.support.hungry:MixingEngine"
    batches_across_voices = True
    overlaps_batches = True
    find_voice = ToneEntry.find_voice


class MixingEngine(HungryEngine):
    def __init__(self, entry, device):
        super().__init__(entry, device)
        self.loaded = set()

    def load(self, voice, fingerprint, report):
        super().load(voice, fingerprint, report)
        self.loaded.add(fingerprint)

    def speak(self, utterances):
        assert self.cloned_pitch or {u.manner.voice_fingerprint for u in utterances} <= self.loaded
        return super().speak(utterances)


def serve_on_cuda(entry, environment, monkeypatch):
    """Put this entry in the tone engine's place. Return a list that gains each batch's texts."""
    environment["RHAPSODE_ENGINES__TONE"] = json.dumps(
        json.loads(environment["RHAPSODE_ENGINES__TONE"])
        | {"entry": f"{__name__}:{entry.__name__}", "devices": ["cuda"], "batch_size": 4}
    )
    environment["RHAPSODE_WORK__MAX_ATTEMPTS"] = "1"
    seen, speak = [], HungryEngine.speak

    def note(engine, utterances):
        seen.append([each.text for each in utterances])
        return speak(engine, utterances)

    monkeypatch.setattr(HungryEngine, "speak", note)
    monkeypatch.setattr(HungryEngine, "batches", [])
    monkeypatch.setattr("models.devices.free_memory_mb", lambda device: 1000)
    return seen
