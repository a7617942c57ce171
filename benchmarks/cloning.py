"""Clones each speaker in a folder with Kokoro, and measures naturalness, likeness and word errors.

The folder's manifest.csv has the columns file and speaker, and two or more clips of each speaker.
The longest is the reference, and the others are what the clone is compared with.
"""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jiwer
import numpy as np
import soundfile
import torch
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.clone_judges import Likeness, cam_plus_plus, distill_mos, resemblyzer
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

SENTENCES = (
    "The market opens early on Saturday, and the best apples are gone by nine.",
    "He carried the lamp down the stairs and left it burning beside the door.",
    "We had never seen the river so high, though the rain had stopped a week before.",
    "Would you ask your brother whether he still has the key to the garden?",
)


def read(path: Path) -> Audio:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return Audio(samples.mean(1), rate)


def clips_by_speaker(folder: Path) -> dict[str, list[Path]]:
    """Return each speaker's clips, longest first."""
    clips = defaultdict(list)
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            clips[row["speaker"]].append(folder / row["file"])
    return {
        speaker: sorted(paths, key=lambda path: -soundfile.info(path).duration)
        for speaker, paths in clips.items()
        if len(paths) > 1
    }


def describe(name: str, scores: Sequence[float], word_errors: float) -> str:
    own, natural, by_resemblyzer, by_cam, seconds = scores
    return (
        f"{name}: naturalness {natural:.2f} (the clip has {own:.2f}), likeness "
        f"{by_resemblyzer:.2f} by Resemblyzer and {by_cam:.2f} by CAM++, {word_errors:.1%} word "
        f"errors, {seconds:.0f} CPU s to fit"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--effort", choices=["best", "quick"], default="best")
    parser.add_argument("--speakers", nargs="+", help="clone only these; all count as strangers")
    parser.add_argument(
        "--unsharpened", action="store_true", help="also judge each fit as 0.1.0 would speak it"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keep", type=Path, help="a folder for the cloned speech")
    args = parser.parse_args()
    torch.set_num_threads(1)
    clips = clips_by_speaker(args.folder)
    if len(clips) < 2 or set(args.speakers or ()) - set(clips):
        parser.error(f"two speakers or more need two clips each. These have: {', '.join(clips)}")
    recordings = {speaker: [read(path) for path in paths] for speaker, paths in clips.items()}
    naturalness = distill_mos()
    likenesses = [Likeness(judge(), recordings) for judge in (resemblyzer, cam_plus_plus)]
    settings = load_settings(environ={})
    transcriber = Transcriber(Checkpoint.of(settings.asr, "cpu"), "cpu", quietly)
    listener = Transcriber(Checkpoint("openai/whisper-base"), "cpu", quietly)
    entry = Catalog(settings).entries["kokoro"]
    engine = make_engine(entry, args.device)
    utterances = [Utterance(text, Manner(entry.revision, "")) for text in SENTENCES]
    normalise = EnglishTextNormalizer()
    truth = [normalise(text) for text in SENTENCES]
    scores, all_heard = defaultdict(list), defaultdict(list)
    print(describe_machine())
    for speaker in args.speakers or clips:
        clip = prepare(clips[speaker][0].read_bytes(), entry.cloning, has_transcript=False)
        said = transcriber.transcribe(clip.audio)
        if said is None:
            parser.error(f"Whisper hears no speech in {clips[speaker][0]}")
        reference = Reference(clip.audio, tidy_transcript(said.text), said.language)
        started = time.process_time()
        tokens = engine.encode(reference, {"effort": args.effort}, quietly)
        fit_seconds = time.process_time() - started
        versions = {"": tokens}
        if args.unsharpened:
            versions = {", unsharpened": tokens | {"sharpening": np.zeros(())}} | versions
        for label, version in versions.items():
            engine.load_clone(unpack_tokens(pack_tokens(version)), quietly)
            takes = [finish_clone(audio, clip.rms) for audio in engine.speak(utterances)]
            row = [
                naturalness(recordings[speaker][0]),
                np.mean([naturalness(take) for take in takes]),
                *(np.mean([judge(take, speaker) for take in takes]) for judge in likenesses),
                fit_seconds,
            ]
            heard = [normalise(it.text) if it else "" for it in map(listener.transcribe, takes)]
            scores[label].append(row)
            all_heard[label] += heard
            print(describe(speaker + label, row, jiwer.wer(truth, heard)), flush=True)
            if args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                joined = np.concatenate([take.samples for take in takes])
                soundfile.write(args.keep / f"{speaker}{label}.wav", joined, takes[0].sample_rate)
    for label, rows in scores.items():
        word_errors = jiwer.wer(truth * len(rows), all_heard[label])
        print(describe("Mean" + label, np.mean(rows, 0), word_errors))


if __name__ == "__main__":
    main()
