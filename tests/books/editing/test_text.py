import random

import pytest

from books.editing.text import cut_into_sentences, plain_text
from models.text.pipeline import TextPipeline
from models.text.ssml import parse_ssml

SENTENCES = [
    "“Is it so?”",
    "She _did_ go at 3.30 p.m. on Friday.",
    "He had [read](/ɹɛd/) it.",
    'They met <sub alias="Neev">Niamh</sub>.',
    "Salt &amp; vinegar came.",
    "Zoë said no.",
    "No.",
]


@pytest.mark.parametrize("seed", range(20))
def test_a_line_is_cut_where_its_sentences_end_whatever_markup_they_hold(seed):
    chosen = random.Random(seed).choices(SENTENCES, k=5)
    text, pipeline = " ".join(chosen), TextPipeline("en", takes_phonemes=True)
    [span] = parse_ssml(text, None, lambda _warning: None)
    parts = cut_into_sentences(text, [phrase.source for phrase in pipeline.phrases(*span.parts)])
    assert "".join(parts) == text
    assert len(parts) > 1
    assert all(part.strip().endswith(tuple(chosen)) for part in parts)


def test_plain_text_has_no_markup():
    assert plain_text(" ".join(SENTENCES[1:4]) + " snake_case") == (
        "She did go at 3.30 p.m. on Friday. He had read it. They met Niamh. snake_case"
    )
