"""What a program or an engine imported from a release is still there, and still fits."""

from dataclasses import fields
from importlib import import_module

import numpy as np
import pytest

from configs.settings import Section
from models.audio.samples import Audio
from models.catalog.entry import About, Cloning, Entry, Voice
from models.utterance import Manner, Utterance

PROMISED = {
    "configs.devices": "DEVICE_TYPES DeviceType",
    "configs.errors": "SetupError",
    "configs.settings": "EngineSettings HttpUrl Section",
    "models.audio.samples": "Audio Word",
    "models.catalog.entry": "About Cloning Entry Voice",
    "models.catalog.families.family": "Family RemoteOptions SamplerParams",
    "models.engines.protocol": "CloningEngine Engine Outcome PodcastEngine StreamingEngine",
    "models.errors": "FailedTakeError ModelUnavailableError UnspeakableError "
    "UnusableReferenceError",
    "models.hub": "Report whole_model",
    "models.references.reference": "Reference Tokens",
    "models.utterance": "Manner Utterance",
    "rhapsode.answers": "Activity Answer Book Error Job LeftOut Limit Output Part Progress Proof "
    "Reference RowError Script ScriptChapter ScriptLine Status StockVoice UnknownName Voice "
    "VoiceList Webhook",
    "rhapsode.reports": "Action Omission Report Row Segment",
    "rhapsode.requests": "BookOptions Options SpeechOptions StrPath",
}
# An engine may give these by position, so a new field must come last.
FIELDS = {
    About: "modes languages sample_rate licence commercial_use run_with_real_weights",
    Audio: "samples sample_rate words",
    Cloning: "sample_rate hop min_seconds max_seconds encoder_revision languages params is_slow "
    "needs_transcript transcript_barred_by",
    Manner: "engine_revision voice_fingerprint speed seed language instructions extra_params "
    "alone turns",
    Utterance: "text manner",
    Voice: "name fingerprint language characters_per_second",
}


class FirstReleaseEntry(Entry[Section]):
    """It and its engine follow the manual of 0.1.0. Do not change them to suit later code."""

    engine = f"{__name__}:FirstReleaseEngine"
    revision = "1"
    max_characters = 100
    default_voice = "hiss"

    def find_voice(self, name):
        return Voice(name, name) if name == "hiss" else None


class FirstReleaseEngine:
    def __init__(self, entry, device):
        self.rate = 8000

    def load(self, voice, fingerprint, report):
        report("Loading", 1.0)

    def speak(self, utterances):
        for each in utterances:
            frames = round(len(each.text) * self.rate / 15 / each.manner.speed)
            noise = each.random_generator().uniform(-0.3, 0.3, frames)
            yield Audio(noise.astype(np.float32), self.rate)


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_ENGINES__OLD__ENTRY": f"{__name__}:FirstReleaseEntry"}


def test_released_names_and_fields_are_where_they_were():
    for module, names in PROMISED.items():
        assert set(names.split()) - set(dir(import_module(module))) == set(), module
    for kind, names in FIELDS.items():
        assert [each.name for each in fields(kind)][: len(names.split())] == names.split()


def test_an_engine_from_the_first_release_renders_a_book(service):
    job_id = service.book("text\nI *did* read it in 1864.\n", model="old")
    service.finish_everything()
    job = service.job(job_id)
    assert job["status"] == "succeeded"
    assert job["outputs"][0]["seconds"] > 1
