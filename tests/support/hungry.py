"""A stand-in for a large model: it batches, needs a module, and has only so much memory."""

from typing import ClassVar

from tests.support.tone import MimicEntry, ToneEngine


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
