"""A stand-in for Whisper. It knows what the tone engine said, and mishears as it is told to."""

from types import SimpleNamespace

from models.asr.transcription import Transcription
from models.audio.samples import to_pcm
from models.errors import ModelUnavailableError
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.generate import Generation


class Ear:
    def __init__(self, monkeypatch):
        self.slips = {}  # By text: what is heard in each retake, where that is not the text.
        self.listened = []
        self.clip_text = "Guten Tag"
        self.is_broken = False
        self._takes = {}
        store = Generation._store

        def remember(generation, segment, audio, *rest):
            self._takes[to_pcm(audio.samples).tobytes()] = segment.text, segment.retake
            return store(generation, segment, audio, *rest)

        monkeypatch.setattr(Generation, "_store", remember)
        monkeypatch.setattr(LoadedModels, "transcriber", lambda _models, _report: self._loaded())

    def _loaded(self):
        if self.is_broken:
            raise ModelUnavailableError("Whisper is broken.")
        return self

    def knows(self, language):
        return language != "tlh"

    def transcribe(self, _clip):
        return SimpleNamespace(text=self.clip_text, language="en")

    def transcribe_and_align(self, takes, _language, _on_step):
        said = [self._takes[to_pcm(take.samples).tobytes()] for take, _ in takes]
        self.listened += said
        if any("DEAFEN" in text for text, _ in said):
            raise RuntimeError("the drum burst")
        return [Transcription(self.slips.get(text, {}).get(retake, text)) for text, retake in said]
