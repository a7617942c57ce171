from collections.abc import Sequence
from typing import Any

from configs.errors import SetupError
from configs.settings import Settings
from models.asr.checkpoint import Checkpoint, can_proof
from models.catalog import Catalog, VoiceRequest
from models.catalog.entry import Entry
from models.engines.protocol import make_engine
from models.errors import RefusedError
from models.hub import Report


def pull_models(
    settings: Settings, device_type: str, voices: Sequence[str], report: Report
) -> tuple[list[str], list[str]]:
    """Download what this machine's workers need. Return what was pulled and what was skipped."""
    catalog = Catalog(settings)
    try:
        castings = [catalog.cast(VoiceRequest(voice=voice)) for voice in voices]
    except RefusedError as error:
        raise SetupError(str(error)) from error
    pulled, skipped = [], []
    transcribes_on: set[str] = {
        each for each in (device_type, "cpu") if each == settings.asr.device
    }
    for name, entry in catalog.entries.items():
        devices = {device_type, "cpu", "remote"} & set(entry.settings.devices)
        if devices and not entry.is_installed:
            skipped.append(
                f"Model {name} is not installed, so it is left out. {entry.how_to_install}"
            )
        elif devices:
            named = [each.voice.name for each in castings if each.entry is entry]
            entry.pull(named, report)
            if entry.prepares_voices:
                _prepare(entry, named, report)
            pulled.append(name)
            if (entry.can_clone or can_proof(settings)) and settings.asr.device is None:
                transcribes_on |= devices
    if settings.asr.mode != "off":
        checkpoints = {Checkpoint.of(settings.asr, device) for device in transcribes_on}
        if checkpoints and can_proof(settings):
            checkpoints.add(Checkpoint.for_proofing(settings.asr))
        for checkpoint in checkpoints:
            checkpoint.config(report)
            checkpoint.weights(report)
            checkpoint.alignment_heads(report)
            pulled.append(checkpoint.name)
    return pulled, skipped


def _prepare(entry: Entry[Any], names: Sequence[str], report: Report) -> None:
    """Workers may find the cache read-only, and would then prepare a voice at every start."""
    engine = make_engine(entry, "cpu")
    for voice in filter(None, map(entry.find_voice, (entry.default_voice, *names))):
        engine.load(voice.name, voice.fingerprint, report)
