"""Makes the benchmark's sentences and weights, with nothing but torch and NumPy if need be."""

import json
import math
import random
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from models.engines.kokoro.voices import read_pack

VOICES = ("af_heart", "am_michael", "bf_emma", "bm_george")
SPEEDS = (1.0, 1.0, 1.0, 0.9, 1.1)
# These are the shares of sentences with one to seven clauses. The mean is about 100 characters.
CLAUSE_SHARES = (28, 24, 17, 12, 9, 6, 4)
SILENCE, COMMA, STOP, SPACE = 0, 3, 4, 16
FRAMES_PER_TOKEN, DURATION_BINS = 2.5, 50


@dataclass(frozen=True)
class Sentence:
    text: str
    ids: list[int]
    voice: str
    speed: float


@dataclass(frozen=True)
class Model:
    weights: dict[str, Tensor]
    packs: dict[str, Tensor]
    description: str
    is_real: bool


def sentences(count: int) -> list[Sentence]:
    """Join clauses, whose phonemes are stored, into a dialogue with a novel's range of lengths."""
    clauses = json.loads(Path(__file__).with_name("clauses.json").read_bytes())
    chance, made = random.Random(0), []
    for _ in range(count):
        [length] = chance.choices(range(1, len(CLAUSE_SHARES) + 1), CLAUSE_SHARES)
        chosen = chance.sample(sorted(clauses), length)
        ids = [each for clause in chosen for each in (COMMA, SPACE, *clauses[clause])][2:]
        text, ids = f"{', '.join(chosen).capitalize()}.", [SILENCE, *ids, STOP, SILENCE]
        made.append(Sentence(text, ids, chance.choice(VOICES), chance.choice(SPEEDS)))
    return made


def load_model() -> Model:
    """Return the real model if Rhapsode is installed and has pulled it, or else a random one."""
    try:
        from models.catalog.kokoro_files import Packs
        from models.engines.kokoro.weights import load_weights
        from models.errors import ModelUnavailableError
        from models.hub import quietly
    except ImportError as error:
        return random_model(f"{error.name} is not installed")
    try:
        weights = load_weights(quietly)
        packs = {name: read_pack(Packs(None).read(name, quietly)) for name in VOICES}
    except ModelUnavailableError:
        return random_model("`rhapsode pull` has not fetched them")
    return Model(weights, packs, "Kokoro has its real weights.", is_real=True)


def random_model(reason: str) -> Model:
    generator, weights = torch.Generator().manual_seed(0), {}
    for name, shape in weight_shapes().items():
        drawn = torch.randn(shape, generator=generator)
        if len(shape) > 1:
            weights[name] = 0.5 * drawn / math.sqrt(math.prod(shape[1:]))
        else:
            weights[name] = 0.05 * drawn + (0 if "bias" in name or "beta" in name else 1)
    share = FRAMES_PER_TOKEN / DURATION_BINS
    weights["predictor.duration_proj.linear_layer.bias"].fill_(math.log(share / (1 - share)))
    weights["F0_proj.bias"].fill_(160)
    packs = {name: 0.2 * torch.randn(510, 256, generator=generator) for name in VOICES}
    description = (
        f"Kokoro has RANDOM weights of the real shapes, with realistic durations, since {reason}. "
        "Speed and memory carry over to the real ones, and parity does so only roughly."
    )
    return Model(weights, packs, description, is_real=False)


def weight_shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}

    def layer(name: str, *shape: int, bias: int | None = None) -> None:
        shapes.update({f"{name}.weight": shape, f"{name}.bias": (bias or shape[0],)})

    def lstm(name: str, inputs: int) -> None:
        for way in ("l0", "l0_reverse"):
            shapes[f"{name}.weight_ih_{way}"] = (1024, inputs)
            shapes[f"{name}.weight_hh_{way}"] = (1024, 256)
            shapes.update({f"{name}.bias_{kind}_{way}": (1024,) for kind in ("ih", "hh")})

    def residual_block(name: str, inputs: int, outputs: int, *, upsamples: bool = False) -> None:
        for side, width in ((1, inputs), (2, outputs)):
            layer(f"{name}.norm{side}.fc", 2 * width, 128)
            layer(f"{name}.conv{side}", outputs, 3, width)
        if inputs != outputs:
            shapes[f"{name}.conv1x1.weight"] = (outputs, 1, inputs)
        if upsamples:
            layer(f"{name}.pool", inputs, 3, 1)

    def snake_block(name: str, width: int, taps: int) -> None:
        for place in (f"{side}.{index}" for side in (1, 2) for index in range(3)):
            layer(f"generator.{name}.adain{place}.fc", 2 * width, 128)
            layer(f"generator.{name}.convs{place}", width, taps, width)
            shapes[f"generator.{name}.alpha{place}"] = (width,)

    for kind, count in (("word", 178), ("position", 512), ("token_type", 2)):
        shapes[f"bert.embeddings.{kind}_embeddings.weight"] = (count, 128)
    layer("bert.embeddings.LayerNorm", 128)
    layer("bert.encoder.embedding_hidden_mapping_in", 768, 128)
    for name in ("query", "key", "value", "dense"):
        layer(f"bert.layer.attention.{name}", 768, 768)
    for name in ("attention.LayerNorm", "full_layer_layer_norm"):
        layer(f"bert.layer.{name}", 768)
    layer("bert.layer.ffn", 2048, 768)
    layer("bert.layer.ffn_output", 768, 2048)
    layer("bert_encoder", 512, 768)
    shapes["text_encoder.embedding.weight"] = (178, 512)
    for index in range(3):
        lstm(f"predictor.text_encoder.lstms.{2 * index}", 640)
        layer(f"predictor.text_encoder.lstms.{2 * index + 1}.fc", 1024, 128)
        layer(f"text_encoder.cnn.{index}.0", 512, 5, 512)
        shapes.update({f"text_encoder.cnn.{index}.1.{part}": (512,) for part in ("gamma", "beta")})
        residual_block(f"decode.{index}", 1090, 1024)
    for name, inputs in (("predictor.lstm", 640), ("shared", 640), ("text_encoder.lstm", 512)):
        lstm(name, inputs)
    layer("predictor.duration_proj.linear_layer", DURATION_BINS, 512)
    for curve in ("F0", "N"):
        for index, widths in enumerate(((512, 512), (512, 256), (256, 256))):
            residual_block(f"{curve}.{index}", *widths, upsamples=index == 1)
        layer(f"{curve}_proj", 1, 1, 256)
        layer(f"{curve}_conv", 1, 3, 1)
    layer("asr_res.0", 64, 1, 512)
    residual_block("encode", 514, 1024)
    residual_block("decode.3", 1090, 512, upsamples=True)
    layer("generator.m_source.l_linear", 1, 9)
    for stage, (width, up_taps, source_taps) in enumerate(((256, 20, 12), (128, 12, 1))):
        layer(f"generator.ups.{stage}", 2 * width, up_taps, width, bias=width)
        layer(f"generator.noise_convs.{stage}", width, source_taps, 22)
        snake_block(f"noise_res.{stage}", width, (7, 11)[stage])
        for index, taps in enumerate((3, 7, 11)):
            snake_block(f"resblocks.{3 * stage + index}", width, taps)
    layer("generator.conv_post", 22, 7, 128)
    return shapes
