"""How many damaged takes proofing catches, how many clean ones it flags, and what it costs.

It also gives the word error rate of the clean takes, for which Whisper is not shown their text.
"""

import argparse
import hashlib
import random
import re
import shelve
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import jiwer
import numpy as np
import torch
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.common import describe_machine
from benchmarks.damage import DAMAGES
from benchmarks.takes import Take, takes_of
from configs.loading import load_settings
from models.asr.checkpoint import CPU_MODEL, PROOFING_VERSION, Checkpoint
from models.asr.quantisation import FloatLinear, fastest_linear
from models.asr.transcriber import CLIPS_AT_ONCE, Transcriber
from models.asr.transcription import Transcription
from models.audio.samples import Audio
from models.hub import quietly
from models.proofing.signal import Pace, check_signal
from models.proofing.verdicts import check_take

CLEAN = "clean"
_NORMALISER = EnglishTextNormalizer()


class Listener:
    """Keeps each hearing, with the CPU seconds that it took."""

    def __init__(self, model: str, linear: FloatLinear, folder: Path) -> None:
        self._transcriber = Transcriber(Checkpoint(model), "cpu", quietly, linear)
        path = type(linear).__name__
        self._path = folder / f"heard-{Path(model).name}-{path}-{PROOFING_VERSION}"

    def listen(self, takes: Sequence[Take]) -> list[tuple[Transcription, float]]:
        keys = [f"{_digest(take)} {take.text}" for take in takes]
        with shelve.open(self._path) as kept:
            new = [(key, take) for key, take in zip(keys, takes, strict=True) if key not in kept]
            for first in range(0, len(new), CLIPS_AT_ONCE):
                batch, started = dict(new[first : first + CLIPS_AT_ONCE]), time.process_time()
                heard = self._transcriber.transcribe_and_align(
                    [(t.audio, t.text) for t in batch.values()], "en"
                )
                seconds = (time.process_time() - started) / len(batch)
                kept.update(zip(batch, [(each, seconds) for each in heard], strict=True))
            return [kept[key] for key in keys]


def damaged(takes: Sequence[Take], count: int, folder: Path) -> Iterator[tuple[str, Take]]:
    """Each kind in turn, on takes of two words or more."""
    usable = [take for take in takes if len(take.text.split()) > 1]
    for number in range(count):
        take, damage = usable[number % len(usable)], DAMAGES[number % len(DAMAGES)]
        name = f"{number}-{_digest(take)}.npy"
        if not (folder / name).exists():
            others = [other for other in usable if other.text != take.text]
            as_long = min(others, key=lambda other: abs(other.seconds - take.seconds))
            np.save(folder / name, damage(take, random.Random(number), as_long))
        audio = Audio(np.load(folder / name), take.audio.sample_rate)
        yield damage.__name__, replace(take, audio=audio)


def _digest(take: Take) -> str:
    return hashlib.sha256(take.audio.samples.tobytes()).hexdigest()[:16]


def normalise(text: str) -> str:
    """Whisper's normaliser would drop all that is in parentheses, and knows no curly apostrophe."""
    plain = re.sub(r"[()\[\]]", " ", re.sub(r"(?<=\w)’(?=\w)", "'", text))
    return str(_NORMALISER(plain))


def word_errors(listener: Listener, clean: Sequence[Take]) -> str:
    texts = [normalise(take.text) for take in clean]
    heard = listener.listen([replace(take, text="") for take in clean])
    errors = jiwer.wer(texts, [normalise(hearing.text) for hearing, _ in heard])
    minutes = sum(take.seconds for take in clean) / 60
    return f"{errors:.2%} word errors in {len(' '.join(texts).split())}, {minutes:.1f} minutes."


def accuracy(listener: Listener, cases: Sequence[tuple[str, Take]], *, show: bool) -> str:
    proof = load_settings().proof
    pace = Pace(proof.min_letters_per_second, proof.max_letters_per_second)
    heard = listener.listen([take for _, take in cases])
    flagged: Counter[str] = Counter()
    for (kind, take), (hearing, _) in zip(cases, heard, strict=True):
        verdict = check_take(take.text, "en", check_signal(take.audio, take.text, 1, pace), hearing)
        flagged[kind] += bool(verdict.defects)
        if show and bool(verdict.defects) == (kind == CLEAN):
            print(f"{kind} {' '.join(verdict.defects)}\n  {take.text}\n  {hearing.text}")
    cost = sum(cost for _, cost in heard) / sum(take.seconds for _, take in cases)
    counts = Counter(kind for kind, _ in cases)
    shares = ", ".join(f"{kind} {flagged[kind]}/{count}" for kind, count in counts.items())
    return f"Flagged: {shares}. {cost:.3f} CPU s for a second of speech."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("folder", type=Path, help="where takes and transcripts are kept")
    parser.add_argument("voice")
    parser.add_argument("--minutes", type=float, default=60, help="of clean takes")
    parser.add_argument("--damaged", type=int, default=120, help="with 0, only word errors")
    parser.add_argument("--model", default=CPU_MODEL)
    parser.add_argument("--plain", action="store_true", help="in floats, as without VNNI")
    parser.add_argument("--show", action="store_true", help="print each take that is misjudged")
    args = parser.parse_args()
    torch.set_num_threads(1)
    folder = args.folder / args.voice
    clean = list(takes_of(args.book, args.voice, args.minutes, folder))
    linear = FloatLinear() if args.plain else fastest_linear(torch.device("cpu"))
    listener = Listener(args.model, linear, folder)
    print(describe_machine(), word_errors(listener, clean), sep="\n", flush=True)
    if args.damaged:
        cases = [*((CLEAN, take) for take in clean), *damaged(clean, args.damaged, folder)]
        print(accuracy(listener, cases, show=args.show))


if __name__ == "__main__":
    main()
