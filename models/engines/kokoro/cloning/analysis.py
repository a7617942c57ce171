"""Describes a clip as the model would have planned it: tokens, durations, pitch and energy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from models.audio.samples import Samples
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE
from models.catalog.kokoro_packs import LANGUAGES, nearest_language
from models.engines.kokoro import prosody
from models.engines.kokoro.cloning import spectra
from models.engines.kokoro.cloning.alignment import align
from models.engines.kokoro.cloning.pitch import track_pitch
from models.engines.kokoro.cloning.prosody_fit import CLEARLY_VOICED_HERTZ, AlignedChunk
from models.engines.kokoro.constants import CURVE_SAMPLES
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Phonemiser, is_sound, split_chunks
from models.engines.kokoro.voices import StockVoice, style_for
from models.errors import UnusableReferenceError
from models.hub import Report
from models.references.reference import Reference

LEVEL = 0.05  # The stock voices speak at this RMS.
RUMBLE_HERTZ = 55
MARGIN_FRAMES = 10  # The model expects silence at both ends.
STARTING_VOICES = 4
TRIAL_SYMBOLS = 40
BRIDGED_POINTS = 12  # A gap in the pitch curve this long is a cluster of consonants.
MIN_VOICED_SECONDS = 0.5
MIN_SOUNDS_PER_VOICED_SECOND = 4  # Ordinary speech has about 20.


@dataclass(frozen=True)
class ClipAnalysis:
    """Holds what is known of a clip before any fitting."""

    language: str
    samples: Tensor
    floor: Tensor
    start: Tensor  # Fitting starts from this pack.
    chunks: Sequence[AlignedChunk]


def analyse_clip(
    layers: Layers,
    phonemiser: Phonemiser,
    packs: Mapping[str, Tensor],
    reference: Reference,
    report: Report,
) -> ClipAnalysis:
    accents = _accents_of(reference)
    phonemised = [phonemiser.phonemise(reference.transcript, accent) for accent in accents]
    bare = _levelled(reference.audio.samples)
    samples = torch.nn.functional.pad(bare, [MARGIN_FRAMES * FRAME_SAMPLES] * 2)
    pitch = layers.tensor(track_pitch(samples.numpy()))
    for symbols in phonemised:
        _check(symbols, pitch, len(bare) // FRAME_SAMPLES)
    floor = spectra.noise_floor(spectra.band_power(spectra.spectrum(bare)))

    trial_ids = phonemiser.ids(phonemised[0][:TRIAL_SYMBOLS])
    start = _starting_pack(layers, packs, accents[0], trial_ids, pitch, report)
    candidates = [
        [phonemiser.ids(chunk) for chunk in split_chunks(symbols)] for symbols in phonemised
    ]
    speaker = StockVoice(layers, accents[0], start)
    renderings = [_render(speaker, candidate, report) for candidate in candidates]
    best, all_frames = align(samples.numpy(), renderings, layers, report)
    id_chunks = candidates[best]
    frames = torch.split(all_frames, [len(ids) for ids in id_chunks])

    points = [2 * int(each.sum()) for each in frames]
    energy = layers.tensor(_energy(samples, floor))
    chunks = [
        AlignedChunk(ids, prosody.run_albert(layers, layers.ids(ids)), *parts)
        for ids, *parts in zip(
            id_chunks, frames, torch.split(pitch, points), torch.split(energy, points), strict=True
        )
    ]
    chunks = [_match_predicted_curves(layers, chunk, start) for chunk in chunks]
    return ClipAnalysis(accents[best], samples, floor, start, chunks)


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


def _render(
    speaker: StockVoice, id_chunks: Sequence[Sequence[int]], report: Report
) -> tuple[Samples, Tensor]:
    report("Finding the words in the clip", None)
    noise = np.random.default_rng(0)
    samples, frames = zip(*(speaker.say(ids, 1, noise) for ids in id_chunks), strict=True)
    return np.concatenate(samples), torch.cat(frames)


def _levelled(samples: np.ndarray) -> Tensor:
    """Remove rumble, match the stock voices' level, and cut to whole frames."""
    length = len(samples) - len(samples) % FRAME_SAMPLES
    hertz = np.fft.rfftfreq(2 * length, 1 / SAMPLE_RATE)
    steepness = (hertz / RUMBLE_HERTZ) ** 8
    kept = np.fft.irfft(np.fft.rfft(samples, 2 * length) * steepness / (1 + steepness))[:length]
    return torch.tensor(kept * LEVEL / max(kept.std(), 1e-9), dtype=torch.float32)


def _check(symbols: str, pitch: Tensor, frames: int) -> None:
    voiced_seconds = int(pitch.count_nonzero()) * CURVE_SAMPLES / SAMPLE_RATE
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
    context = prosody.run_albert(layers, layers.ids(ids))
    wanted = pitch[pitch > 0].cpu().median()

    def distance(name: str) -> float:
        report("Choosing a voice to start from", None)
        style = layers.tensor(style_for(packs[name], ids)).chunk(2)[1]
        encoded = prosody.encode_prosody(layers, context, style)
        frames = prosody.whole_frames(prosody.predict_durations(layers, encoded))
        own = prosody.predict_curves(layers, prosody.repeat_by_frames(encoded, frames), style)[
            0
        ].cpu()
        octaves = (own[own > CLEARLY_VOICED_HERTZ].median() / wanted).log2().abs().nan_to_num(9)
        return float(octaves) + (0 if LANGUAGES[name[0]][:2] == language[:2] else 0.4)

    nearest = sorted(packs, key=distance)[:STARTING_VOICES]
    return layers.tensor(torch.stack([packs[name] for name in nearest]).mean(0))


def _energy(samples: Tensor, floor: Tensor) -> Tensor:
    """Return a curve that rises and falls like the model's energy, on a scale of its own."""
    power = spectra.band_power(spectra.spectrum(samples))
    above_noise = (power - floor).maximum(0.01 * power) * spectra.mel_filters(spectra.BANDS).sum(0)
    level = above_noise.square().sum(1).sqrt()
    return torch.nn.functional.avg_pool1d(level[None], 3, 2)[0]


def _match_predicted_curves(layers: Layers, chunk: AlignedChunk, start: Tensor) -> AlignedChunk:
    """The voice will be given predicted curves, so it is fitted with curves that look like them.

    Their pitch carries on through consonants, and their energy has its own scale.
    """
    style = style_for(start, chunk.ids).chunk(2)[1]
    encoded = prosody.encode_prosody(layers, chunk.context, style)
    by_frame = prosody.repeat_by_frames(encoded, chunk.frames)
    [usual_pitch], [usual_energy] = prosody.predict_curves(layers, by_frame, style)
    pitch = chunk.pitch.cpu().numpy()
    points, voiced = np.arange(len(pitch)), np.flatnonzero(pitch)
    if voiced.size:
        gaps = np.diff(voiced, prepend=-BRIDGED_POINTS * 2, append=len(pitch) + BRIDGED_POINTS * 2)
        is_bridged = gaps[np.searchsorted(voiced, points)] <= BRIDGED_POINTS
        is_bridged &= usual_pitch.cpu().numpy() > CLEARLY_VOICED_HERTZ
        pitch = np.where(is_bridged, np.interp(points, voiced, pitch[voiced]), pitch)
    ranks = chunk.energy.argsort(stable=True).argsort()
    return replace(chunk, pitch=layers.tensor(pitch), energy=usual_energy.sort().values[ranks])
