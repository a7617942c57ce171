"""Measures, on the held-out sentences, which reading of a heteronym a voice is given.

python -m benchmarks.heteronyms WIKIPEDIA NOVELS

Each paragraph goes through the whole text pipeline. The reading is that of the word's inline IPA
if it has any, and otherwise the one that espeak-ng gives it in the whole phrase.
"""

import argparse
import re
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.heteronyms import corpora
from models.text.espeak import DUMMY_WORD, ipa_of
from models.text.heteronyms.guesses import Guess, reading_of_sounds
from models.text.heteronyms.readings import reading_with_ipa
from models.text.inline_ipa import INLINE_IPA
from models.text.neighbours import Neighbours
from models.text.pipeline import TextPipeline

# Each has a language, the accent that planning assumes, and the one that the voice learnt.
VOICES = {
    "American": ("en-US", "en-us", "en-us"),
    "British": ("en-GB", "en", "en"),
    "Piper's default": ("en-US", "en-us", "en"),
}
# A wrong reading of one of these is another word, and not just another stress.
MOST_AUDIBLE = {
    *("read", "live", "lives", "close", "bow", "bows", "minute", "lead"),
    *("wind", "winds", "wound", "tear", "row", "rows"),
}


def said(example: corpora.Example, accent: str, guessing: bool) -> tuple[str | None, Guess | None]:
    """Return the name of the reading that is said, and the pipeline's guess."""
    language, assumed, voice = VOICES[accent]
    pipeline = TextPipeline(
        language, takes_phonemes=True, espeak_voice=assumed if guessing else None
    )
    word = re.compile(rf"(?i)(?<![^\W_]){example.word}(?![^\W_])")
    earlier = len(word.findall(example.text[: example.start]))
    neighbours = Neighbours().around(example.before, example.after)
    for phrase in pipeline.phrases(example.text, neighbours=neighbours):
        uses = list(word.finditer(phrase.spoken))
        if earlier >= len(uses):
            earlier -= len(uses)
            continue
        guesses = [each for each in phrase.guesses if each.word.lower() == example.word]
        guess = guesses[earlier] if earlier < len(guesses) else None
        start = uses[earlier].start()
        if mark := INLINE_IPA.match(phrase.spoken, start - 1):
            ipa = (
                re.sub("[ɪᵻ]?[sz]$", "", mark["ipa"])
                if mark["word"].endswith("'s")
                else mark["ipa"]
            )
            reading = reading_with_ipa(example.word, ipa)
        else:
            before, whole = (
                ipa_of(
                    re.sub("-", " ", re.sub("[—…]", ", ", INLINE_IPA.sub(f" {DUMMY_WORD} ", text))),
                    voice,
                )
                for text in (
                    phrase.spoken[:start],
                    re.sub(rf"(?i)(?<={example.word})['’]s", "", phrase.spoken),
                )
            )
            reading = reading_of_sounds(
                example.word, whole.split(), voice, lambda b=before: len(b.split())
            )
        return reading and reading.name, guess
    return None, None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", type=Path)
    parser.add_argument("novels", type=Path)
    paths = parser.parse_args()
    fiction = [each for each in corpora.fiction(paths.novels) if each.is_held_out]
    sets = {
        "Wikipedia": [each for each in corpora.wikipedia(paths.wikipedia) if each.is_held_out],
        "Fiction": fiction,
        "Fiction, the most audible words": [each for each in fiction if each.word in MOST_AUDIBLE],
    }
    for name, examples in sets.items():
        print(f"{name}: {len(examples):,} words")
        for accent in VOICES:
            counts: defaultdict[str, int] = defaultdict(int)
            errors: Counter[str] = Counter()
            for each in examples:
                reading, guess = said(each, accent, guessing=True)
                is_close = bool(guess and guess.is_close)
                counts["espeak-ng alone"] += said(each, accent, guessing=False)[0] == each.reading
                counts["right"] += reading == each.reading
                counts["listed"] += is_close
                counts["wrong and not listed"] += reading != each.reading and not is_close
                counts["not as guessed"] += bool(guess and guess.reading.name != reading)
                errors[each.word] += reading != each.reading
            shares = (f"{kind} {count / len(examples):.1%}" for kind, count in counts.items())
            print(f"  {accent}: {', '.join(shares)}")
        print(f"  Most errors: {', '.join(f'{w} {n}' for w, n in errors.most_common(8))}")


if __name__ == "__main__":
    main()
