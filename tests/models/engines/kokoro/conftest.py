from importlib.util import find_spec

import pytest
import soxr

from configs.loading import load_settings
from models.audio.samples import Audio
from models.catalog import Catalog
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE
from models.engines.protocol import make_engine
from models.errors import ModelUnavailableError
from models.hub import quietly
from models.references.reference import Reference, pack_tokens, unpack_tokens
from models.text.espeak import espeak_in_use
from tests.support.servers import missing

CLIP_TEXT = "The ferry leaves at midnight, and we shall be on board."


@pytest.fixture(scope="package")
def entry():
    if not find_spec("torch"):
        missing("torch")
    import torch

    entry = Catalog(load_settings(environ={})).entries["kokoro"]
    try:
        entry.pull([], quietly)
    except ModelUnavailableError as error:
        missing(f"Kokoro ({error})")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, more of them mostly wait for one another.
    yield entry
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def engine(entry):
    return make_engine(entry, "cpu")


@pytest.fixture(scope="package")
def reference(piper_files):
    """Piper's voice, slowed and lowered until it is no stock voice's."""
    from piper import PiperVoice, SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    with espeak_in_use():  # Otherwise Kokoro's next text would be read in Piper's accent.
        [chunk] = PiperVoice.load(*piper_files).synthesize(CLIP_TEXT, steady)
    samples = soxr.resample(chunk.audio_float_array, 0.85 * chunk.sample_rate, SAMPLE_RATE)
    samples = samples[: len(samples) - len(samples) % FRAME_SAMPLES]
    return Reference(Audio(samples, SAMPLE_RATE), CLIP_TEXT, None)


@pytest.fixture(scope="package")
def tokens(engine, reference):
    return unpack_tokens(pack_tokens(engine.encode(reference, {"effort": "quick"}, quietly)))
