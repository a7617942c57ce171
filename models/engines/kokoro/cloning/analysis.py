"""Describes a clip as the model would have planned it: tokens, durations, pitch and energy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from models.audio.samples import Samples
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE
from models.catalog.kokoro_packs import LANGUAGES, nearest_language
from models.engines.kokoro import decoder, prosody
from models.engines.kokoro.cloning import spectra
from models.engines.kokoro.cloning.alignment import align
from models.engines.kokoro.cloning.pitch import track_pitch
from models.engines.kokoro.cloning.prosody_fit import CLEARLY_VOICED_HERTZ, Passage
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Speller, is_sound, runs
from models.engines.kokoro.voices import StockSpeaker, row_for
from models.errors import UnusableReferenceError
from models.hub import Report
from models.references.reference import Reference

LEVEL = 0.05  # The stock voices speak at this RMS.
RUMBLE_HERTZ = 55
MARGIN_FRAMES = 10  # The model expects silence at both ends.
STARTING_VOICES = 4
AUDITION_SYMBOLS = 40
BRIDGED_POINTS = 12  # A gap in the pitch curve this long is a cluster of consonants.
MIN_VOICED_SECONDS = 0.5
MIN_SOUNDS_PER_VOICED_SECOND = 4  # Ordinary speech has about 20.


@dataclass(frozen=True)
class Study:
    """Holds what is known of a clip before any fitting."""

    language: str
    samples: Tensor
    floor: Tensor
    start: Tensor  # Fitting starts from this pack.
    passages: Sequence[Passage]


def study_clip(
    layers: Layers,
    speller: Speller,
    packs: Mapping[str, Tensor],
    reference: Reference,
    report: Report,
) -> Study:
    accents = _accents_of(reference)
    spellings = [speller.spell(reference.transcript, accent) for accent in accents]
    bare = _levelled(reference.audio.samples)
    samples = torch.nn.functional.pad(bare, [MARGIN_FRAMES * FRAME_SAMPLES] * 2)
    pitch = layers.tensor(track_pitch(samples.numpy()))
    for symbols in spellings:
        _check(symbols, pitch, len(bare) // FRAME_SAMPLES)
    floor = spectra.noise_floor(spectra.band_power(spectra.spectrum(bare)))

    audition = speller.ids(spellings[0][:AUDITION_SYMBOLS])
    start = _starting_pack(layers, packs, accents[0], audition, pitch, report)
    readings = [[speller.ids(run) for run in runs(symbols)] for symbols in spellings]
    speaker = StockSpeaker(layers, start, accents[0])
    renderings = [_read_aloud(speaker, reading, report) for reading in readings]
    best, all_frames = align(samples.numpy(), renderings, layers, report)
    id_runs = readings[best]
    frames = torch.split(all_frames, [len(ids) for ids in id_runs])

    points = [2 * int(each.sum()) for each in frames]
    energy = layers.tensor(_energy(samples, floor))
    passages = [
        Passage(ids, prosody.read_context(layers, ids), *parts)
        for ids, *parts in zip(
            id_runs, frames, torch.split(pitch, points), torch.split(energy, points), strict=True
        )
    ]
    passages = [_in_the_models_terms(layers, passage, start) for passage in passages]
    return Study(accents[best], samples, floor, start, passages)


def _accents_of(reference: Reference) -> list[str]:
    """List the accents in which the transcript may have been pronounced."""
    if (reference.language or "en").lower() == "en":
        return ["en-US", "en-GB"]
    language = nearest_language(reference.language or "en")
    if language is None:
        raise UnusableReferenceError(
            f"The clip is in {reference.language!r}, which Kokoro cannot read. Use a clip in one "
            f"of {', '.join(LANGUAGES.values())}, or a model that knows this language."
        )
    return [language]


def _read_aloud(
    speaker: StockSpeaker, id_runs: Sequence[Sequence[int]], report: Report
) -> tuple[Samples, Tensor]:
    report("Finding the words in the clip", None)
    noise = np.random.default_rng(0)
    samples, frames = zip(*(speaker.say(ids, 1, noise) for ids in id_runs), strict=True)
    return np.concatenate(samples), torch.cat(frames)


def _levelled(samples: np.ndarray) -> Tensor:
    """Remove rumble, match the stock voices' level, and cut to whole frames."""
    length = len(samples) - len(samples) % FRAME_SAMPLES
    hertz = np.fft.rfftfreq(2 * length, 1 / SAMPLE_RATE)
    steepness = (hertz / RUMBLE_HERTZ) ** 8
    kept = np.fft.irfft(np.fft.rfft(samples, 2 * length) * steepness / (1 + steepness))[:length]
    return torch.tensor(kept * LEVEL / max(kept.std(), 1e-9), dtype=torch.float32)


def _check(symbols: str, pitch: Tensor, frames: int) -> None:
    voiced_seconds = int(pitch.count_nonzero()) * decoder.CURVE_SAMPLES / SAMPLE_RATE
    if voiced_seconds < MIN_VOICED_SECONDS:
        raise UnusableReferenceError(
            "The clip has almost no voiced speech: it is noise or a whisper. "
            "Use a clip of one person speaking aloud."
        )
    too_short = sum(map(is_sound, symbols)) < MIN_SOUNDS_PER_VOICED_SECOND * voiced_seconds
    if too_short or len(symbols) > frames:
        raise UnusableReferenceError(
            f"The transcript is far too {'short' if too_short else 'long'} for the clip. "
            "Give exactly the words that are said in it, or leave the transcript out."
        )


def _starting_pack(
    layers: Layers,
    packs: Mapping[str, Tensor],
    language: str,
    ids: Sequence[int],
    pitch: Tensor,
    report: Report,
) -> Tensor:
    """Average the voices that are nearest in pitch, preferring those of the language."""
    context = prosody.read_context(layers, ids)
    wanted = pitch[pitch > 0].cpu().median()

    def distance(name: str) -> float:
        report("Choosing a voice to start from", None)
        style = layers.tensor(row_for(packs[name], ids)).chunk(2)[1]
        planned = prosody.plan(layers, context, style)
        frames = prosody.whole_frames(prosody.predict_durations(layers, planned))
        own = prosody.predict_curves(layers, planned, frames, style)[0].cpu()
        octaves = (own[own > CLEARLY_VOICED_HERTZ].median() / wanted).log2().abs().nan_to_num(9)
        return float(octaves) + (0 if LANGUAGES[name[0]][:2] == language[:2] else 0.4)

    nearest = sorted(packs, key=distance)[:STARTING_VOICES]
    return layers.tensor(torch.stack([packs[name] for name in nearest]).mean(0))


def _energy(samples: Tensor, floor: Tensor) -> Tensor:
    """Return a curve that rises and falls like the model's energy, on a scale of its own."""
    power = spectra.band_power(spectra.spectrum(samples))
    above_noise = (power - floor).maximum(0.01 * power) * spectra.triangles(spectra.BANDS).sum(0)
    level = above_noise.square().sum(1).sqrt()
    return torch.nn.functional.avg_pool1d(level[None], 3, 2)[0]


def _in_the_models_terms(layers: Layers, passage: Passage, start: Tensor) -> Passage:
    """The voice will be given predicted curves, so it is fitted with curves that look like them.

    Their pitch carries on through consonants, and their energy has its own scale.
    """
    style = row_for(start, passage.ids).chunk(2)[1]
    planned = prosody.plan(layers, passage.context, style)
    usual_pitch, usual_energy = prosody.predict_curves(layers, planned, passage.frames, style)
    pitch = passage.pitch.cpu().numpy()
    points, voiced = np.arange(len(pitch)), np.flatnonzero(pitch)
    if voiced.size:
        gaps = np.diff(voiced, prepend=-BRIDGED_POINTS * 2, append=len(pitch) + BRIDGED_POINTS * 2)
        is_bridged = gaps[np.searchsorted(voiced, points)] <= BRIDGED_POINTS
        is_bridged &= usual_pitch.cpu().numpy() > CLEARLY_VOICED_HERTZ
        pitch = np.where(is_bridged, np.interp(points, voiced, pitch[voiced]), pitch)
    ranks = passage.energy.argsort(stable=True).argsort()
    return replace(passage, pitch=layers.tensor(pitch), energy=usual_energy.sort().values[ranks])
