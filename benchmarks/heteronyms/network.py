"""Fits the network that predicts a gap's part of speech and tense, on text that spaCy tagged."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import cross_entropy, dropout

from models.text.heteronyms import classifier, context
from models.text.heteronyms.classifier import EDGE, TAGS, UNKNOWN
from models.text.heteronyms.readings import readings_of
from models.text.neighbours import Neighbours

STARTING_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH, FIRST, SECOND, JOINED = 48, 256, 96, 32
EPOCHS, BATCH = 7, 512
HIDDEN_WORD_SHARE = 0.04  # So that it learns to do without a word that it does not know.
PENN_TAGS = {
    penn: TAGS.index(tag)
    for tag, penns in zip(
        TAGS,
        ("NN", "NNS", "NNP NNPS", "JJ", "RB", "VB VBP", "VBZ", "VBD", "VBN", "VBG"),
        strict=True,
    )
    for penn in penns.split()
}
# No heteronym stands where these do.
GRAMMAR_WORDS = frozenset(
    [
        "be",
        "is",
        "am",
        "are",
        "was",
        "were",
        "been",
        "being",
        "have",
        "has",
        "had",
        "having",
        "do",
        "does",
        "did",
        "not",
        "so",
        "very",
        "too",
        "then",
        "now",
        "only",
        "just",
        "never",
        "even",
        "as",
        "more",
        "most",
        "mr",
        "mrs",
        "such",
        "other",
        "own",
        "same",
        "said",
    ]
)
# These are usually in the present tense where a verb of action, such as "read", is not.
STATIVE_VERBS = frozenset(
    [
        "think",
        "know",
        "suppose",
        "hope",
        "mean",
        "wish",
        "believe",
        "want",
        "see",
        "say",
        "like",
        "love",
        "assure",
        "beg",
        "dare",
        "understand",
        "thank",
        "mind",
        "remember",
        "tell",
        "fear",
        "feel",
        "doubt",
        "declare",
        "pray",
        "hate",
    ]
)

Paragraph = tuple[str, str, dict[int, str]]  # Its source, its text, and the tag at each offset.


class Network(nn.Module):
    def __init__(self, embeddings: np.ndarray) -> None:
        super().__init__()
        start = torch.tensor(embeddings, dtype=torch.float32)
        self.embeddings = nn.EmbeddingBag.from_pretrained(start, False, mode="sum", sparse=True)
        self.layer = nn.ModuleDict(
            {
                "first": nn.Linear(len(classifier.window([], "a", [])) * WIDTH, FIRST),
                "second": nn.Linear(FIRST, SECOND),
                "tags": nn.Linear(SECOND, len(TAGS)),
                "fiction": nn.Linear(SECOND, 1),
                "join": nn.Linear(SECOND + context.TENSE_FEATURES, JOINED),
                "past": nn.Linear(JOINED, 1),
            }
        )

    def loss(self, rows, tenses, tags, past, fiction) -> torch.Tensor:
        layer = self.layer
        seen = self.embeddings(rows.flatten(0, 1)).view(len(rows), -1)
        hidden = layer.second(dropout(layer.first(dropout(seen, 0.1)).relu(), 0.15)).relu()
        pastness = layer.past(layer.join(torch.cat([hidden, tenses], 1)).relu())[:, 0]
        return (
            cross_entropy(layer.tags(hidden), tags)
            + 0.5 * binary_loss(pastness[past >= 0], past[past >= 0])
            + 0.1 * binary_loss(layer.fiction(hidden)[:, 0], fiction)
        )


def fit_network(tagged: Path) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    with tagged.open(encoding="utf-8") as file:
        paragraphs = [(source, text, dict(tags)) for source, text, tags in map(json.loads, file)]
    tenses = _tenses(paragraphs)
    vocabulary, embeddings = _starting_embeddings(paragraphs)
    token_rows, windows, *targets = _examples(paragraphs, vocabulary, tenses)
    network = Network(embeddings)
    optimisers = (
        torch.optim.SparseAdam(network.embeddings.parameters(), 2e-3),
        torch.optim.AdamW(network.layer.parameters(), 2e-3, weight_decay=0.05),
    )
    steps = EPOCHS * -(-len(windows) // BATCH)
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0.01, steps) for each in optimisers]
    for epoch in range(EPOCHS):
        losses = []
        for batch in torch.randperm(len(windows)).split(BATCH):
            rows = token_rows[windows[batch]]
            rows[..., 0][torch.rand(rows.shape[:2]) < HIDDEN_WORD_SHARE] = vocabulary.index(UNKNOWN)
            loss = network.loss(rows, *(target[batch] for target in targets))
            network.zero_grad()
            loss.backward()
            for each in (*optimisers, *schedules):
                each.step()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1} of {EPOCHS}: loss {np.mean(losses):.3f}", flush=True)
    arrays = {name: value.numpy() for name, value in network.state_dict().items()}
    fitted = arrays.pop("embeddings.weight")
    scale = np.abs(fitted).max() / 127
    return {name: value.astype(np.float16) for name, value in arrays.items()} | {
        "embeddings": np.round(fitted / scale).astype(np.int8),
        "embedding_scale": np.array(scale),
        "vocabulary": as_array(vocabulary),
        "tense_words": as_array(list(tenses)),
        "tenses": np.array(list(tenses.values()), np.float16),
    }


def as_array(names: list[str]) -> np.ndarray:
    return np.frombuffer("\n".join(names).encode(), np.uint8)


def _tenses(paragraphs: list[Paragraph]) -> dict[str, float]:
    """Score each word by how often it is a past verb, less how often it is a present one."""
    scores: defaultdict[str, list[int]] = defaultdict(list)
    for _, text, tags in paragraphs:
        for token, start in context.placed_tokens(text):
            # spaCy splits "he's" and "I'm", and gives the verb to the second part.
            contraction = tags.get(start + token.find("'"), "") if "'" in token else ""
            tag = contraction if contraction.startswith("VB") else tags.get(start, "")
            scores[token.lower()].append((tag == "VBD") - (tag in ("VBP", "VBZ")))
    means = {word: float(np.mean(each)) for word, each in scores.items() if len(each) > 1}
    return {word: mean for word, mean in means.items() if abs(mean) > 0.3 and not readings_of(word)}


def _starting_embeddings(paragraphs: list[Paragraph]) -> tuple[list[str], np.ndarray]:
    """Start from MiniLM's word vectors, which know words that the corpora lack."""
    tokenizer = Tokenizer.from_file(hf_hub_download(STARTING_EMBEDDINGS, "tokenizer.json"))
    tokenizer.no_padding()
    weights = safetensors.numpy.load_file(hf_hub_download(STARTING_EMBEDDINGS, "model.safetensors"))
    pieces = weights["embeddings.word_embeddings.weight"]
    counts = Counter(token.lower() for _, text, _ in paragraphs for token in context.tokens(text))
    common = {word for word, row in tokenizer.get_vocab().items() if row < 24_000}
    words = {word for word in common if word.isascii() and word.isalpha()}
    words = sorted(words | {word for word, count in counts.items() if count > 3})
    encodings = tokenizer.encode_batch(words, add_special_tokens=False)
    vectors = np.array([pieces[encoding.ids or [0]].mean(axis=0) for encoding in encodings])
    vectors -= vectors.mean(axis=0)
    vectors = vectors @ np.linalg.svd(vectors, full_matrices=False)[2][:WIDTH].T
    others = {part for word in (*words, EDGE) for part in classifier.token_parts(word)[1:]}
    others = sorted((others | {EDGE, UNKNOWN, "<capital>"}) - set(words))
    vectors = np.vstack([0.3 * vectors / vectors.std(), np.zeros((len(others), WIDTH))])
    return words + others, vectors


def _examples(
    paragraphs: list[Paragraph], vocabulary: list[str], tenses: dict[str, float]
) -> list[torch.Tensor]:
    """Make each content word a gap, but no heteronym: the regressions are fitted on those."""
    numbers: dict[str, int] = {}
    examples = []
    for place, (source, text, tags) in enumerate(paragraphs):
        neighbours = Neighbours()
        if source != "wikipedia":
            before = [each[1] for each in paragraphs[max(0, place - 6) : place]]
            after = [each[1] for each in paragraphs[place + 1 : place + 7]]
            neighbours = neighbours.around("\n\n".join([*before, ""]), "\n\n".join(["", *after]))
        placed = list(context.placed_tokens(text))
        tokens = [token for token, _ in placed]
        for at, (token, start) in enumerate(placed):
            tag, word = tags.get(start, ""), token.lower()
            if tag not in PENN_TAGS or not word.isalpha() or word in GRAMMAR_WORDS:
                continue
            if readings_of(word):
                continue
            left, right = tokens[max(0, at - 12) : at][::-1], tokens[at + 1 : at + 12]
            seen = [
                numbers.setdefault(t, len(numbers)) for t in classifier.window(left, token, right)
            ]
            past, around = -1.0, [0.0] * context.TENSE_FEATURES
            if tag in ("VB", "VBP", "VBD", "VBN") and word not in STATIVE_VERBS:
                past = float(tag in ("VBD", "VBN"))
                around = context.tense_features(text, start, start + len(token), neighbours, tenses)
            examples.append((seen, around, PENN_TAGS[tag], past, float(source != "wikipedia")))
    rows = {name: row for row, name in enumerate(vocabulary)}
    token_rows = [[rows.get(p, rows[UNKNOWN]) for p in classifier.token_parts(t)] for t in numbers]
    return [torch.tensor(column) for column in (token_rows, *zip(*examples, strict=True))]
