"""A stand-in engine: a tone, 10 ms for each character. Words in capitals make it misbehave."""

import json
import os
import signal
import time
from pathlib import Path
from typing import Literal

import numpy as np

from configs.settings import Section
from models.audio.samples import Audio
from models.catalog.entry import Cloning, Entry, Voice
from models.errors import ModelUnavailableError, UnspeakableError, UnusableReferenceError

RATES = {"low": 8000, "high": 16000, "absent": 8000}


class ToneOptions(Section, frozen=True):
    # Holds `journal`, with a line for each utterance begun; `gate`, which holds up any that says
    # GATE while it exists; and `mended`, which ends all misbehaviour.
    folder: Path


class ToneParams(Section, frozen=True):
    pitch: float = 220


class ToneEntry(Entry[ToneOptions]):
    engine = "tests.support.tone:ToneEngine"
    revision = "1"
    max_characters = 100
    follows_instructions = True
    Options = ToneOptions
    Params = ToneParams
    default_voice = "low"

    def find_voice(self, name):
        return Voice(name, name) if name in RATES else None


class MimicParams(ToneParams, frozen=True):
    effort: Literal["best", "quick"] = "best"


class MimicEntry(ToneEntry):
    """Its clones are tones at the pitch of their clip."""

    cloning = Cloning(16000, 160, 1, 30, "1", languages=("en", "de"), params=("effort",))
    Params = MimicParams

    def find_voice(self, name):
        return Voice(name, name) if name == "low" else None


class UninstalledEntry(MimicEntry):
    needs = ("a_module_that_nobody_has",)


class ToneEngine:
    def __init__(self, entry, device):
        self.folder = entry.options.folder

    def load(self, voice, fingerprint, report):
        if voice == "absent" and not (self.folder / "mended").exists():
            raise ModelUnavailableError("The voice is absent.")
        self.rate, self.cloned_pitch = RATES[voice], None

    def encode(self, reference, params, report):
        samples = reference.audio.samples
        self.note(
            f"encode {params.get('effort', 'best')} {reference.language} {reference.transcript}"
        )
        while (self.folder / "gate").exists():
            report("Listening closely", 0.5)
            time.sleep(0.02)
        if "MUTE" in reference.transcript:
            raise UnusableReferenceError("No voice can be made of this.")
        return {"pitch": np.array(pitch_of(samples, 16000)), "heard": samples}

    def load_clone(self, tokens, report):
        self.rate, self.cloned_pitch = 16000, float(tokens["pitch"])

    def note(self, text):
        with (self.folder / "journal").open("a", encoding="utf-8") as journal:
            journal.write(f"{os.getpid()} {text}\n")

    def speak(self, utterances):
        for utterance in utterances:
            text = utterance.text
            self.note(text)
            while "GATE" in text and (self.folder / "gate").exists():
                time.sleep(0.02)
            frames = round(len(text) * self.rate / 100 / utterance.manner.speed)
            pitch = self.cloned_pitch or ToneParams(**utterance.manner.extra_params).pitch
            phase = utterance.random_generator().uniform(0, 6)
            samples = 0.5 + 0.25 * np.sin(phase + np.arange(frames) * pitch * 2 * np.pi / self.rate)
            is_cured = "ONCE" in text and utterance.manner.seed
            if not (is_cured or (self.folder / "mended").exists()):
                misbehave(text, samples)
            yield Audio(samples.astype(np.float32), self.rate)


def pitch_of(samples, rate):
    spectrum = np.abs(np.fft.rfft(samples, 8 * rate))
    return round((np.argmax(spectrum[800:]) + 800) / 8, -1)  # Above 100 Hz.


def misbehave(text, samples):
    if "RAISE" in text:
        raise RuntimeError("the reed split")
    if "ASSERT" in text:
        raise RuntimeError("CUDA error: device-side assert triggered")
    if "MUTE" in text:
        raise UnspeakableError("There are no sounds for this.")
    if "NAN" in text:
        samples[0] = np.nan
    if "HUSH" in text:
        samples[:] = 0
    if "CRASH" in text:
        os.kill(os.getpid(), signal.SIGKILL)
    if "HANG" in text:
        time.sleep(3600)


class ToneControls:
    def __init__(self, folder):
        self.folder = folder
        self.gate = folder / "gate"
        folder.mkdir()
        (folder / "journal").touch()

    @property
    def journal(self):
        lines = (self.folder / "journal").read_text(encoding="utf-8").splitlines()
        return [(int(pid), text) for pid, _, text in (line.partition(" ") for line in lines)]

    @property
    def spoken(self):
        return [text for _, text in self.journal]

    @property
    def encoded(self):
        return [text.removeprefix("encode ") for text in self.spoken if text.startswith("encode ")]

    def pid_at_gate(self):
        return next((pid for pid, text in self.journal if "GATE" in text), None)

    def mend(self):
        (self.folder / "mended").touch()


def tone_environment(home, tone):
    engine = {
        "entry": "tests.support.tone:ToneEntry",
        "devices": ["cpu", "cuda"],
        "normalise": False,
        "options": {"folder": str(tone.folder)},
    }
    return {
        "RHAPSODE_HOME": str(home),
        "RHAPSODE_ENGINES__TONE": json.dumps(engine),
        "RHAPSODE_ENGINES__PIPER__DEVICES": "[]",
        "RHAPSODE_ENGINES__KOKORO__DEVICES": "[]",
        "RHAPSODE_DEFAULT_MODEL": "tone",
        # Stand-ins say no words, at a pace of their own.
        "RHAPSODE_PROOF__MODE": "off",
        "RHAPSODE_PROOF__MIN_LETTERS_PER_SECOND": "0.001",
        "RHAPSODE_PROOF__MAX_LETTERS_PER_SECOND": "100000",
    }


def add_mimic(environment):
    entry = environment["RHAPSODE_ENGINES__TONE"]
    environment["RHAPSODE_ENGINES__MIMIC"] = entry.replace("ToneEntry", "MimicEntry")
