"""Has an engine speak a sentence, and Whisper say whether it did. No service need be running."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from configs.errors import SetupError
from configs.settings import Settings
from models import devices
from models.asr.checkpoint import NEEDS, Checkpoint
from models.audio.postprocessing import finish_clone
from models.audio.samples import Audio
from models.catalog import Catalog
from models.catalog.entry import Entry
from models.engines.generated_reference import invent_reference, say
from models.engines.protocol import CloningEngine, Engine, make_engine
from models.errors import FailedTakeError, RefusedError, UnspeakableError, UnusableReferenceError
from models.extras import ADD_TORCH, are_installed
from models.hub import Report
from models.proofing.comparison import FITTING_SCORE, compare
from models.references.sample_sentences import SENTENCES
from models.utterance import Manner, Utterance

SENTENCE = "The children walked down to the river, and watched the little boats go by."
DESCRIPTION = "female, young adult"


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    line: str


def verify_engine(
    settings: Settings, name: str, device: str | None, report: Report
) -> Iterator[CheckResult]:
    """Yield a result for the engine's own voice and one for a clone, if it has them.

    Raises `SetupError` or `ModelUnavailableError` if it cannot be tried at all.
    """
    catalog = Catalog(settings)
    try:
        entry = catalog.named(name)
    except RefusedError as error:
        raise SetupError(str(error)) from error
    if not entry.is_installed:
        raise SetupError(f"Model {entry.name} is not installed. {entry.how_to_install}")
    if not are_installed(NEEDS):
        raise SetupError(f"Whisper, which checks the speech, is not installed. {ADD_TORCH}")
    device = _choose_device(entry, device)
    entry = entry.on(devices.type_of(device))
    check = _EngineCheck(settings, catalog, entry, device, report)
    if _own_manner(entry) is not None:
        yield check.run(as_clone=False)
    if entry.cloning and not entry.cloning.is_slow:
        yield check.run(as_clone=True)


class _EngineCheck:
    def __init__(
        self, settings: Settings, catalog: Catalog, entry: Entry[Any], device: str, report: Report
    ) -> None:
        from models.asr.transcriber import Transcriber

        self._catalog, self._entry, self._device, self._report = catalog, entry, device, report
        self._engine = make_engine(entry, device)
        self._transcriber = Transcriber(Checkpoint.of(settings.asr, device), device, report)

    def run(self, *, as_clone: bool) -> CheckResult:
        what = f"{self._entry.name} on {self._device}, {'a clone' if as_clone else 'its own voice'}"
        try:
            audio, seconds = self._speak_as_clone() if as_clone else self._speak()
        except (FailedTakeError, UnspeakableError, UnusableReferenceError) as error:
            return CheckResult(False, f"{what}: {error}")
        except (RuntimeError, ValueError) as error:  # As torch raises for what a device lacks.
            return CheckResult(
                False, f"{what}: it failed with {error!r}. Try another device or dtype."
            )
        self._report("Listening", None)
        heard = self._transcriber.transcribe(audio)
        timing = f"{len(audio.samples) / audio.sample_rate:.1f} s of speech in {seconds:.1f} s"
        if heard and is_the_sentence(heard.text):
            return CheckResult(True, f"{what}: Whisper heard {heard.text!r} ({timing}).")
        return CheckResult(
            False,
            f"{what}: Whisper heard {repr(heard.text) if heard else 'no speech'}, and not "
            f"{SENTENCE!r} ({timing}). Check that its weights are whole and the right ones.",
        )

    def _speak(self) -> tuple[Audio, float]:
        manner = _own_manner(self._entry)
        assert manner is not None
        self._engine.load(_voice_of(self._entry), manner.voice_fingerprint, self._report)
        return self._timed(manner)

    def _speak_as_clone(self) -> tuple[Audio, float]:
        entry, engine = self._entry, cast(CloningEngine, self._engine)
        assert entry.cloning is not None
        source, manner, speaker = self._source_voice()
        sample = Utterance(SENTENCES["en"], manner)
        reference, rms = invent_reference(source, speaker, entry.cloning, sample, self._report)
        engine.load_clone(engine.encode(reference, {}, self._report), self._report)
        audio, seconds = self._timed(Manner(entry.revision, "clone"))
        return finish_clone(audio, rms), seconds

    def _source_voice(self) -> tuple[Entry[Any], Manner, Engine]:
        """Choose the voice to clone: the engine's own, or else another's on this machine."""
        if manner := _own_manner(self._entry):
            return self._entry, manner, self._engine
        for entry in self._catalog.served_on("cpu"):
            if manner := _own_manner(entry):
                return entry, manner, make_engine(entry.on("cpu"), "cpu")
        raise SetupError(f"Model {self._entry.name} needs a voice to clone. Switch piper on.")

    def _timed(self, manner: Manner) -> tuple[Audio, float]:
        self._report("Speaking", None)
        started = time.monotonic()
        audio = say(self._engine, Utterance(SENTENCE, manner))
        return audio, time.monotonic() - started


def is_the_sentence(heard: str) -> bool:
    found = compare(SENTENCE, heard, "en")
    return not found.defects and found.score >= FITTING_SCORE


def _voice_of(entry: Entry[Any]) -> str:
    voice = entry.find_voice(entry.default_voice)
    return voice.name if voice else entry.default_voice


def _own_manner(entry: Entry[Any]) -> Manner | None:
    """Return how the engine speaks by default, or None if it speaks only as a clone."""
    voice = entry.find_voice(entry.default_voice)
    if voice is None:
        raise SetupError(f"Model {entry.name} has no voice {entry.default_voice!r}, its default.")
    if not voice.speaks("en"):
        raise SetupError(
            f"The check is in English, and voice {voice.name} speaks {voice.language}. "
            f"Set engines.{entry.name}.options.default_voice to an English one for it."
        )
    plain = Manner(entry.revision, voice.fingerprint)
    manners = (plain, replace(plain, instructions=DESCRIPTION))
    return next((manner for manner in manners if not entry.refuse(voice.name, manner)), None)


def _choose_device(entry: Entry[Any], asked: str | None) -> str:
    served = entry.settings.devices
    if asked is None:
        found = devices.visible_accelerators() if any(map(devices.is_accelerator, served)) else []
        here = [*found, "remote", "cpu"]
        asked = next((each for each in here if devices.type_of(each) in served), served[0])
    if devices.type_of(asked) not in served:
        raise SetupError(
            f"Model {entry.name} is not served on {asked}. Use {' or '.join(served)}, "
            f"or add to engines.{entry.name}.devices."
        )
    devices.check_device(asked)
    return asked
