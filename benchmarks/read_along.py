"""Checks that the clips of a read-along EPUB hold their sentences.

python -m benchmarks.read_along BOOK.epub [--listen 40]

Every clip must begin and end in silence. Whisper also listens to a random choice of them.
"""

import argparse
import io
import random
import re
from itertools import groupby
from pathlib import Path

import av
import jiwer
import numpy as np
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.common import describe_machine
from models.asr.checkpoint import Checkpoint
from models.asr.transcriber import Transcriber
from models.audio.samples import Audio
from models.hub import quietly
from tests.support.read_along import ReadAlong

EDGE_SECONDS = 0.02
SILENCE_DB = -45
LONGEST_SECONDS = 30  # Whisper hears no more at once.

_NORMALISER = EnglishTextNormalizer()


def clips_with_audio(book):
    for name, clips in groupby(book.clips(), lambda clip: clip.audio):
        with av.open(io.BytesIO(book.zip.read(name))) as file:
            rate = file.streams.audio[0].rate
            samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        for clip in clips:
            yield clip, Audio(samples[round(clip.begin * rate) : round(clip.end * rate)], rate)


def is_cut_in_silence(audio):
    edge = round(EDGE_SECONDS * audio.sample_rate)
    loudest = max(np.std(audio.samples[:edge]), np.std(audio.samples[-edge:]))
    return loudest < 10 ** (SILENCE_DB / 20)


def normalise(text):
    """Whisper's normaliser would drop whatever stands in brackets."""
    return _NORMALISER(re.sub(r"[()\[\]]", " ", text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--listen", type=int, default=40, help="How many clips Whisper hears.")
    options = parser.parse_args()
    book = ReadAlong(options.book)
    clips = list(book.clips())
    short = [n for n, clip in enumerate(clips) if clip.end - clip.begin <= LONGEST_SECONDS]
    chosen = set(random.Random(0).sample(short, min(options.listen, len(short))))
    transcriber = Transcriber(Checkpoint("openai/whisper-base"), "cpu", quietly)
    print(describe_machine())
    in_silence, written, neighbours, heard = 0, [], [], []
    for number, (clip, audio) in enumerate(clips_with_audio(book)):
        in_silence += is_cut_in_silence(audio)
        if number in chosen:
            transcript = transcriber.transcribe(audio)
            heard.append(normalise(transcript.text) if transcript else "")
            written.append(normalise(clip.text))
            neighbours.append(normalise(clips[number - 1].text))
            if jiwer.wer(written[-1], heard[-1]) > 0.25:
                print(f"Written: {written[-1]}\nHeard:   {heard[-1]}", flush=True)
    print(f"{in_silence} of {len(clips)} clips begin and end in silence.")
    print(
        f"In {len(heard)} clips, {jiwer.wer(written, heard):.1%} of the words differ from the "
        f"fragment's, and {jiwer.wer(neighbours, heard):.0%} from those of the one before."
    )


if __name__ == "__main__":
    main()
