"""Clones each speaker in a folder with Kokoro, and measures likeness and word errors.

The folder's manifest.csv has the columns file and speaker, and two or more clips of each speaker.
The longest is the reference, and the others are what the clone is compared with. The judge,
Resemblyzer, is installed by hand: see docs/figures/quality.md.
"""

import argparse
import csv
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import jiwer
import numpy as np
import soundfile
import soxr
import torch
from resemblyzer import VoiceEncoder, preprocess_wav
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.common import describe_machine
from configs.loading import load_settings
from models.asr.checkpoint import Checkpoint
from models.asr.transcriber import Transcriber
from models.audio.postprocessing import finish_clone
from models.audio.samples import Audio
from models.catalog import Catalog
from models.engines.protocol import make_engine
from models.hub import quietly
from models.references.preparation import prepare
from models.references.reference import Reference, pack_tokens, unpack_tokens
from models.references.transcripts import tidy_transcript
from models.utterance import Manner, Utterance

JUDGE_RATE = 16_000
SENTENCES = (
    "The market opens early on Saturday, and the best apples are gone by nine.",
    "He carried the lamp down the stairs and left it burning beside the door.",
    "We had never seen the river so high, though the rain had stopped a week before.",
    "Would you ask your brother whether he still has the key to the garden?",
)


@dataclass(frozen=True)
class Scale:
    """Turns a mean cosine with a speaker's other clips into a likeness."""

    others: np.ndarray
    strangers: float
    real: float

    def likeness(self, embedding: np.ndarray) -> float:
        cosine = float((self.others @ embedding).mean())
        return (cosine - self.strangers) / (self.real - self.strangers)


class Judge:
    def __init__(self, clips: dict[str, list[Path]]) -> None:
        self._encoder = VoiceEncoder("cpu", verbose=False)
        embeddings = {
            speaker: np.stack([self.embed(read(path)) for path in paths])
            for speaker, paths in clips.items()
        }
        self.scales = {}
        for speaker, own in embeddings.items():
            strangers = np.concatenate(
                [rest for name, rest in embeddings.items() if name != speaker]
            )
            self.scales[speaker] = Scale(
                own[1:], float((own[1:] @ strangers.T).mean()), float((own[1:] @ own[0]).mean())
            )

    def embed(self, audio: Audio) -> np.ndarray:
        samples = soxr.resample(audio.samples, audio.sample_rate, JUDGE_RATE)
        return self._encoder.embed_utterance(preprocess_wav(samples))

    def nearest(self, embedding: np.ndarray) -> str:
        return max(self.scales, key=lambda name: (self.scales[name].others @ embedding).mean())


def read(path: Path) -> Audio:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return Audio(samples.mean(1), rate)


def clips_by_speaker(folder: Path) -> dict[str, list[Path]]:
    """Longest first."""
    clips = defaultdict(list)
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            clips[row["speaker"]].append(folder / row["file"])
    return {
        speaker: sorted(paths, key=lambda path: -soundfile.info(path).duration)
        for speaker, paths in clips.items()
        if len(paths) > 1
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--effort", choices=["best", "quick"], default="best")
    parser.add_argument("--speakers", nargs="+", help="clone only these; all count as strangers")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keep", type=Path, help="a folder for the cloned speech")
    args = parser.parse_args()
    torch.set_num_threads(1)
    clips = clips_by_speaker(args.folder)
    if len(clips) < 2 or set(args.speakers or ()) - set(clips):
        parser.error(f"two speakers or more need two clips each. These have: {', '.join(clips)}")
    judge = Judge(clips)
    settings = load_settings(environ={})
    transcriber = Transcriber(Checkpoint.of(settings.asr, "cpu"), "cpu", quietly)
    listener = Transcriber(Checkpoint("openai/whisper-base"), "cpu", quietly)
    entry = Catalog(settings).entries["kokoro"]
    engine = make_engine(entry, args.device)
    utterances = [Utterance(text, Manner(entry.revision, "")) for text in SENTENCES]
    normalise = EnglishTextNormalizer()
    truth = [normalise(text) for text in SENTENCES]
    likenesses, all_heard, fit_seconds, recognised = [], [], [], 0
    print(describe_machine())
    for speaker in args.speakers or clips:
        clip = prepare(clips[speaker][0].read_bytes(), entry.cloning, has_transcript=False)
        said = transcriber.transcribe(clip.audio)
        if said is None:
            parser.error(f"Whisper hears no speech in {clips[speaker][0]}")
        reference = Reference(clip.audio, tidy_transcript(said.text), said.language)
        started = time.process_time()
        tokens = engine.encode(reference, {"effort": args.effort}, quietly)
        fit_seconds.append(time.process_time() - started)
        engine.load_clone(unpack_tokens(pack_tokens(tokens)), quietly)
        takes = [finish_clone(audio, clip.rms) for audio in engine.speak(utterances)]
        embeddings = [judge.embed(take) for take in takes]
        likenesses.append(np.mean([judge.scales[speaker].likeness(each) for each in embeddings]))
        recognised += sum(judge.nearest(each) == speaker for each in embeddings)
        heard = [normalise(each.text) if each else "" for each in map(listener.transcribe, takes)]
        all_heard += heard
        print(
            f"{speaker}: likeness {likenesses[-1]:.2f}, {jiwer.wer(truth, heard):.1%} word errors, "
            f"{fit_seconds[-1]:.0f} CPU s to fit {len(clip.pcm) / clip.sample_rate:.1f} s",
            flush=True,
        )
        if args.keep:
            args.keep.mkdir(parents=True, exist_ok=True)
            joined = np.concatenate([take.samples for take in takes])
            soundfile.write(args.keep / f"{speaker}.wav", joined, takes[0].sample_rate)
    all_truth = truth * len(likenesses)
    print(
        f"{args.effort}: mean likeness {np.mean(likenesses):.3f} "
        f"({min(likenesses):.2f} to {max(likenesses):.2f}), nearest to their own speaker in "
        f"{recognised} of {len(all_truth)} sentences, {jiwer.wer(all_truth, all_heard):.1%} word "
        f"errors in {len(' '.join(all_truth).split())}, {np.mean(fit_seconds):.0f} CPU s a voice"
    )


if __name__ == "__main__":
    main()
