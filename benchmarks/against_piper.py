"""Times `rhapsode render` and the `piper` command, in turn, on the same chapters."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import soundfile

from benchmarks.common import RHAPSODE, describe_machine, first_chapters, in_home, timed, write_book
from configs.loading import load_settings
from models.catalog.piper_voices import PiperVoices
from models.text.cleaning import clean, has_words


def default_voice_files() -> tuple[Path, Path]:
    options = load_settings().engines["piper"].options
    voices = PiperVoices(options["repository"], None)
    model = voices.find(options["default_voice"])
    assert model is not None
    weights, config = (
        voices.fetch(model, file, lambda *_: None) for file in (model.weights, model.config)
    )
    return weights, config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="a CSV with the columns chapter and text")
    parser.add_argument("--chapters", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    # Piper would read a row of asterisks aloud, which would count against it.
    rows = [row for row in first_chapters(args.book, args.chapters) if has_words(row["text"])]
    weights, config = default_voice_files()
    print(describe_machine())
    ratios = []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            text, wav = folder / "book.txt", folder / "piper.wav"
            text.write_text("".join(clean(row["text"]) + "\n" for row in rows), encoding="utf-8")
            piper = [sys.executable, "-m", "piper", "-m", weights, "-c", config]
            theirs, _ = timed([*piper, "-i", text, "-f", wav])
            book = write_book(folder / "book.csv", rows)
            render = [*RHAPSODE, "render", book, "-o", folder / "out", "--json"]
            ours, _ = timed(render, in_home(folder / "home"))
            again, job = timed(render, in_home(folder / "home"))
            progress = json.loads(job)["progress"]
            ratios.append(theirs / ours)
            print(
                f"{soundfile.info(wav).duration / 60:.1f} min of speech: piper {theirs:.1f} s, "
                f"rhapsode {ours:.1f} s ({ratios[-1]:.2f} times as fast); again {again:.1f} s, "
                f"generating {progress['total'] - progress['cached']} of {progress['total']}"
            )
    print(f"Median: {statistics.median(ratios):.2f} times as fast as piper")


if __name__ == "__main__":
    main()
