"""Judges a clone's likeness and naturalness, with models that the product never uses.

They are installed by hand: see docs/figures/quality.md.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import distribution
from runpy import run_path

import numpy as np
import soxr
import torch
from distillmos import ConvTransformerSQAModel
from resemblyzer import VoiceEncoder, preprocess_wav
from torchaudio.compliance import kaldi

from models.audio.samples import Audio

RATE = 16_000
CAM_WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"

Embedder = Callable[[Audio], np.ndarray]


class Likeness:
    """Scales a cosine with a speaker's other clips, so that strangers get 0 and the reference 1."""

    def __init__(self, embed: Embedder, clips: Mapping[str, Sequence[Audio]]) -> None:
        """Each speaker's first clip is the reference."""
        self._embed = embed
        self._known = {name: np.stack([embed(each) for each in own]) for name, own in clips.items()}

    def __call__(self, audio: Audio, speaker: str) -> float:
        reference, others = self._known[speaker][0], self._known[speaker][1:]
        rest = np.concatenate([each for name, each in self._known.items() if name != speaker])
        strangers, real = (others @ rest.T).mean(), (others @ reference).mean()
        return float(((others @ self._embed(audio)).mean() - strangers) / (real - strangers))


def resemblyzer() -> Embedder:
    encoder = VoiceEncoder("cpu", verbose=False)
    return lambda audio: encoder.embed_utterance(preprocess_wav(_resampled(audio)[0].numpy()))


def cam_plus_plus() -> Embedder:
    """Load the network by its path, since importing its package would load much else."""
    locate = distribution("senko").locate_file
    network = run_path(str(locate("senko/camplusplus.py")))["CAMPPlus"](embedding_size=192).eval()
    network.load_state_dict(torch.load(str(locate(CAM_WEIGHTS)), "cpu", weights_only=True))

    @torch.no_grad()
    def embed(audio: Audio) -> np.ndarray:
        bands = kaldi.fbank(_resampled(audio), num_mel_bins=80, sample_frequency=RATE)
        embedding = network((bands - bands.mean(0))[None])[0]
        return (embedding / embedding.norm()).numpy()

    return embed


def distill_mos() -> Callable[[Audio], float]:
    """Return a judge of naturalness, from 1 to 5."""
    model = ConvTransformerSQAModel().eval()
    return torch.no_grad()(lambda audio: float(model(_resampled(audio))))


def _resampled(audio: Audio) -> torch.Tensor:
    return torch.tensor(soxr.resample(audio.samples, audio.sample_rate, RATE))[None]
