"""Compares Whisper models on reference clips: word errors, seconds and inventions.

Clips with no transcript in the manifest are model-labelled, by wav2vec2, which owes nothing to
Whisper. Its own errors count against every model alike.
"""

import argparse
import csv
import time
from pathlib import Path

import jiwer
import numpy as np
import soxr
import torch
from transformers import pipeline
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.common import describe_machine
from models.asr.checkpoint import Checkpoint
from models.asr.transcriber import Transcriber
from models.audio.samples import Audio
from models.catalog.entry import Cloning
from models.hub import quietly
from models.references.preparation import prepare

LABELLER = "facebook/wav2vec2-base-960h"
RATE = 24000
CLONING = Cloning(RATE, hop=300, min_seconds=1, max_seconds=30, encoder_revision="")


def noises() -> dict[str, Audio]:
    """Whisper alone has to refuse these: the check for steady noise is left out."""
    clock = np.arange(8 * RATE) / RATE
    hiss = np.random.default_rng(0).standard_normal(len(clock))
    notes = 220 * 2 ** (np.random.default_rng(1).integers(0, 12, 32)[(clock * 4).astype(int)] / 12)
    signals = {
        "silence": 0 * clock,
        "hiss": hiss,
        "hum": np.sin(2 * np.pi * 50 * clock) + 0.5 * np.sin(2 * np.pi * 150 * clock),
        "gusts": hiss * np.sin(2 * np.pi * 1.5 * clock) ** 2,
        "knocks": hiss * np.exp(-30 * (clock % 0.5)),
        "tune": np.sin(2 * np.pi * notes * clock) * np.exp(-10 * (clock % 0.25)),
    }
    return {name: Audio((0.1 * wave).astype(np.float32), RATE) for name, wave in signals.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="a CSV with the columns file and transcript")
    parser.add_argument("--models", nargs="+", default=["tiny", "base", "small"])
    args = parser.parse_args()
    torch.set_num_threads(1)
    with args.manifest.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    clips = [
        prepare((args.manifest.parent / row["file"]).read_bytes(), CLONING, has_transcript=False)
        for row in rows
    ]
    normalise = EnglishTextNormalizer()
    labeller = pipeline("automatic-speech-recognition", LABELLER)
    truth = [
        normalise(
            row["transcript"] or labeller(soxr.resample(clip.audio.samples, RATE, 16000))["text"]
        )
        for row, clip in zip(rows, clips, strict=True)
    ]
    print(describe_machine())
    for size in args.models:
        transcriber = Transcriber(Checkpoint(f"openai/whisper-{size}"), "cpu", quietly)
        started = time.process_time()
        heard = [transcriber.transcribe(clip.audio) for clip in clips]
        seconds = (time.process_time() - started) / len(clips)
        texts = [normalise(each.text) if each else "" for each in heard]
        invented = [name for name, noise in noises().items() if transcriber.transcribe(noise)]
        print(
            f"{size}: {jiwer.wer(truth, texts):.1%} word errors in {len(' '.join(truth).split())}, "
            f"{seconds:.1f} CPU s a clip, {heard.count(None)} of {len(clips)} refused, "
            f"languages {sorted({each.language for each in heard if each})}, invented: {invented}",
            flush=True,
        )


if __name__ == "__main__":
    main()
