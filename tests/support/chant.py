"""A stand-in with the outline of speech: a buzz for each word, and quiet at both ends."""

import numpy as np

from models.audio.samples import Audio, Word
from tests.support.tone import ToneEngine, ToneEntry

WORD_SECONDS, GAP_SECONDS, EDGE_SECONDS = 0.2, 0.05, 0.15


class ChantEntry(ToneEntry):
    engine = "tests.support.chant:ChantEngine"
    max_characters = 300


class ChantEngine(ToneEngine):
    """Only the voice `high` times its words. A SHOUT is five times as loud."""

    def speak(self, utterances):
        time = np.arange(round(WORD_SECONDS * self.rate)) / self.rate
        buzz = sum(np.sin(2 * np.pi * 125 * n * time) / n for n in range(1, 20))
        buzz *= np.minimum(1, 20 * np.sin(np.pi * time / WORD_SECONDS)) / buzz.max()
        gap, edge = (np.zeros(round(each * self.rate)) for each in (GAP_SECONDS, EDGE_SECONDS))
        for utterance in utterances:
            self.note(utterance.text)
            pieces, words = [edge], []
            for text in utterance.text.split():
                start = sum(map(len, pieces)) / self.rate
                words.append(Word(text, start, start + WORD_SECONDS))
                pieces += [buzz * (0.9 if "SHOUT" in text else 0.18), gap]
            samples = np.concatenate([*pieces, edge]).astype(np.float32)
            yield Audio(samples, self.rate, tuple(words) if self.rate == 16000 else ())


def with_chant(environment):
    tone = environment["RHAPSODE_ENGINES__TONE"]
    environment["RHAPSODE_ENGINES__TONE"] = tone.replace("tone:ToneEntry", "chant:ChantEntry")
    return environment
