"""Measures how much a voice stresses an emphasised word, against the same sentence without it.

python -m benchmarks.emphasis VOICE FOLDER

FOLDER keeps the takes between runs. The word is found by forced alignment with wav2vec 2.0, which
the product does not use. Its level and pitch are measured against the rest of its sentence.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import soxr
import torch
import torchaudio
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from benchmarks.takes import Speaker
from models.text.inline_ipa import with_emphasis

JUDGE, RATE, FRAME = "facebook/wav2vec2-base-960h", 16000, 320
SENTENCES = {
    "Small words": (
        *("I never said that _you_ took the money.", "But she _was_ there when it happened."),
        *("That is _my_ coat on the chair.", "You said it _would_ rain before noon."),
        *("Nobody asked _her_ to stay for dinner.", "We _can_ finish the work tonight."),
        *("It belongs to _them_ and always did.", "Then _I_ shall carry the lantern."),
        *("He brought the bread _and_ the cheese.", "They _have_ paid for the tickets."),
        *("Is that _your_ idea of a joke?", "The key is _in_ the box by the door."),
        *("She thinks _he_ broke the window.", "It _is_ late for a walk."),
        *("Those _are_ the right papers.", "Perhaps _we_ should go first."),
    ),
    "Other words": (
        *("I asked for the _green_ coat today.", "She _never_ locks the garden gate."),
        *("We leave on _Monday_ after lunch.", "He _walked_ home from the station."),
        *("That was a _terrible_ thing to say.", "You _promised_ to write to me."),
        *("It is _very_ cold in this room.", "They sold the _house_ last winter."),
        *("I do _not_ want any more tea.", "Her _brother_ found the letter."),
        *("The train was _early_ this morning.", "We _must_ tell the captain."),
        *("I _hate_ waiting in the rain.", "There were _three_ boats in the bay."),
        *("She looked _happy_ about the news.", "He _knows_ where the money is."),
    ),
}


class Judge:
    def __init__(self) -> None:
        self._processor = Wav2Vec2Processor.from_pretrained(JUDGE)
        self._model = Wav2Vec2ForCTC.from_pretrained(JUDGE)

    @torch.no_grad()
    def measure(self, samples: np.ndarray, rate: int, sentence: str) -> list[float]:
        """Return the word's log length, and its peak level in dB and pitch in semitones."""
        sound = torch.tensor(soxr.resample(samples, rate, RATE))
        scores = self._model(((sound - sound.mean()) / sound.std())[None]).logits.log_softmax(-1)
        before, word, after = re.sub("[^A-Z_ ]", "", sentence.upper()).split("_")
        ids = torch.tensor([self._processor.tokenizer(before + word + after).input_ids])
        path, likelihoods = torchaudio.functional.forced_align(scores, ids)
        letters = torchaudio.functional.merge_tokens(path[0], likelihoods[0])
        start, end = letters[len(before)].start, letters[len(before + word) + 1].start
        frames = sound[: len(sound) // FRAME * FRAME].view(-1, FRAME)
        levels = 20 * (frames.std(1) + 1e-5).log10().numpy()
        pitch = torchaudio.functional.detect_pitch_frequency(sound, RATE, 0.02, 3, 70, 450)
        semitones = 12 * np.log2(np.resize(pitch.numpy(), len(levels)))
        is_loud = levels > levels.max() - 15
        peak = start + int(levels[start:end].argmax())
        return [
            np.log(end - start),
            levels[peak] - np.median(levels[is_loud]),
            np.median(semitones[peak - 1 : peak + 3]) - np.median(semitones[is_loud]),
        ]


def compare(speaker: Speaker, judge: Judge, sentences: tuple[str, ...], mark=with_emphasis) -> str:
    changes = []
    for sentence in sentences:
        texts = sentence.replace("_", ""), re.sub("_(.+)_", lambda word: mark(word[1]), sentence)
        sounds = [speaker.say(text).audio for text in texts]
        plain, stressed = (judge.measure(s.samples, s.sample_rate, sentence) for s in sounds)
        changes.append(np.subtract(stressed, plain))
    length, level, pitch = np.median(changes, axis=0)
    longer, louder, higher = (np.array(changes) > 0).sum(axis=0)
    return (
        f"length {np.expm1(length):+.0%} ({longer} of {len(sentences)} longer), level {level:+.1f} "
        f"dB ({louder} louder), pitch {pitch:+.1f} semitones ({higher} higher)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    speaker, judge = Speaker(options.voice, options.folder), Judge()
    for kind, sentences in SENTENCES.items():
        print(f"{kind}: {compare(speaker, judge, sentences)}")


if __name__ == "__main__":
    main()
