"""Tags the training text with spaCy's en_core_web_md, which teaches the part-of-speech network.

python -m benchmarks.heteronyms.tag WIKIPEDIA NOVELS TAGGED.jsonl
"""

import argparse
import json
from pathlib import Path

import spacy

from benchmarks.heteronyms.corpora import training_paragraphs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wikipedia", "novels", "tagged"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    tagger = spacy.load("en_core_web_md", enable=["tok2vec", "tagger"])
    texts = ((text, source) for source, text in training_paragraphs(paths.wikipedia, paths.novels))
    with paths.tagged.open("w", encoding="utf-8") as file:
        for document, source in tagger.pipe(texts, as_tuples=True):
            tags = [(token.idx, token.tag_) for token in document]
            print(json.dumps([source, document.text, tags]), file=file)


if __name__ == "__main__":
    main()
