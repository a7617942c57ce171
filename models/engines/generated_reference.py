"""Has an engine make up a voice once, as a reference that can then be cloned."""

from typing import Any

from models.audio.samples import Audio, to_pcm
from models.audio.wav import wav_bytes
from models.catalog.entry import Cloning, Entry
from models.engines.protocol import Engine
from models.errors import UnusableReferenceError
from models.hub import Report
from models.references.preparation import prepare
from models.references.reference import Reference
from models.utterance import Utterance


def say(engine: Engine, utterance: Utterance) -> Audio:
    [outcome] = engine.speak([utterance])
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def invent_reference(
    entry: Entry[Any], engine: Engine, cloning: Cloning, sample: Utterance, report: Report
) -> tuple[Reference, float]:
    """Generate the sample, and return it as a prepared reference with the RMS of its speech."""
    voice = entry.find_voice(entry.default_voice)
    assert voice is not None
    engine.load(voice.name, voice.fingerprint, report)
    spoken = say(engine, sample)
    wav = wav_bytes(to_pcm(spoken.samples), spoken.sample_rate)
    try:
        clip = prepare(wav, cloning, has_transcript=True)
    except UnusableReferenceError as error:
        cause = str(error).partition(". ")[0]  # The rest is advice for whoever recorded a clip.
        raise UnusableReferenceError(
            f"Model {entry.name} made no usable sample of this voice. {cause}. "
            "Try another seed, or other instructions."
        ) from error
    return Reference(clip.audio, sample.text, sample.manner.language), clip.rms
