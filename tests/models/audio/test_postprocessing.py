import numpy as np
import pytest

from models.audio.postprocessing import trim_edges
from models.audio.samples import Audio, Word

RATE = 8000
TONE = 0.3 * np.sin(np.arange(RATE), dtype=np.float32)
TAKE = Audio(np.pad(TONE, RATE // 2), RATE, (Word("said", 0.5, 1.5),))


@pytest.mark.parametrize(
    ("start", "end", "seconds", "word_start"),
    [(True, True, 1.16, 0.08), (True, False, 1.58, 0.08), (False, True, 1.58, 0.5)],
)
def test_only_the_joined_side_loses_its_silence_and_words_move_too(start, end, seconds, word_start):
    trimmed = trim_edges(TAKE, start=start, end=end)
    assert len(trimmed.samples) / RATE == pytest.approx(seconds, abs=0.01)
    (word,) = trimmed.words
    assert (word.start_seconds, word.end_seconds) == pytest.approx(
        (word_start, word_start + 1), abs=0.01
    )
