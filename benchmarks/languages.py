"""Scores the readings of five languages on NeMo's text normalisation cases.

python -m benchmarks.languages FOLDER [--held-out] [--show]

FOLDER has a folder `normalisation-CODE` for each language, with that language's
`test_cases_*.txt` from NVIDIA's NeMo-text-processing. A hash of each case puts it in the
development half or in the held-out half. A reading is exact if it is one of NeMo's but for case,
spaces and punctuation. It is acceptable if it is exact, or listed in `accepted-readings.tsv`,
which a language model judged.
"""

import argparse
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from models.text.pipeline import TextPipeline

LANGUAGES = ("fr", "de", "es", "it", "pt")
CLASSES = (
    *("cardinal", "ordinal", "decimal", "fraction", "date"),
    *("time", "money", "measure", "whitelist"),
)
ACCEPTED = Path(__file__).with_name("accepted-readings.tsv")


def cases(folder: Path, language: str, held_out: bool) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each case's hash, its written form and NeMo's readings."""
    for kind in CLASSES:
        path = folder / f"normalisation-{language}" / f"test_cases_{kind}.txt"
        for line in map(str.strip, path.read_text("utf-8").splitlines() if path.exists() else ()):
            digest = hashlib.sha256(line.encode()).digest()
            if line and digest[0] % 2 == held_out:
                parts = line.split("~")
                written, *spoken = parts[::-1] if language == "de" else parts
                yield digest.hex()[:8], written, spoken


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--show", action="store_true", help="print the readings that fail")
    options = parser.parse_args()
    accepted = set(ACCEPTED.read_text("utf-8").splitlines())
    totals: Counter[str] = Counter()
    for language in LANGUAGES:
        counts: Counter[str] = Counter()
        pipeline = TextPipeline(language)
        for key, written, readings in cases(options.folder, language, options.held_out):
            ours = " ".join(phrase.spoken for phrase in pipeline.phrases(written))
            is_exact = letters(ours) in map(letters, readings)
            is_acceptable = is_exact or f"{key}\t{ours}" in accepted
            counts.update(cases=1, exact=is_exact, acceptable=is_acceptable)
            if options.show and not is_acceptable:
                print(f"{key}\t{ours}\t{written}\t{readings[0]}")
        totals += counts
        print(_row(language, counts))
    print(_row("all", totals))


def _row(name: str, counts: Counter[str]) -> str:
    shares = (f"{counts[kind] / counts['cases']:.1%} {kind}" for kind in ("exact", "acceptable"))
    return f"{name}: {counts['cases']} cases, {', '.join(shares)}"


if __name__ == "__main__":
    main()
