"""Transcribes many short takes at once, and pays only for their length.

Whisper's own decoder wants 30 seconds for each. Here the encoder sees a take and a little silence,
and the decoder, whose time goes on reading its weights, writes all the takes side by side.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import whisper
from torch import Tensor
from torch.nn import functional
from whisper.model import MultiHeadAttention, Whisper
from whisper.tokenizer import Tokenizer, get_tokenizer

from models.audio.samples import Samples

RATE = whisper.audio.SAMPLE_RATE
# With less silence after the speech, or a shorter window, it repeats itself.
LEAD_SECONDS, TAIL_SECONDS, SHORTEST_WINDOW_SECONDS = 0.2, 4.0, 10.0
# Several times the pace of speech, in any script. It ends a transcript that goes round in circles.
TOKENS_PER_SECOND, SPARE_TOKENS = 14, 10

_KeysAndValues = tuple[Tensor, Tensor]


@torch.inference_mode()
def transcribe(
    model: Whisper, clips: Sequence[Samples], language: str | None, on_step: Callable[[], None]
) -> list[str]:
    """Each clip is under 30 seconds, at `RATE`. With no language, each one's is detected."""
    tokenizer = get_tokenizer(
        model.is_multilingual, num_languages=model.num_languages, language=language or "en"
    )
    features = []
    for clip in clips:
        features.append(_encode(model, clip))
        on_step()
    decoder = _Decoder(model, features)
    for place, token in enumerate(tokenizer.sot_sequence_including_notimestamps):
        tokens = torch.full((len(clips),), token, device=model.device)
        if place == 1 and language is None and model.is_multilingual:
            spoken = torch.tensor(tokenizer.all_language_tokens, device=model.device)
            tokens = spoken[decoder.logits()[:, spoken].argmax(-1)]
        decoder.feed(tokens)
    most = model.dims.n_text_ctx // 2
    limits = [min(most, SPARE_TOKENS + TOKENS_PER_SECOND * len(clip) // RATE) for clip in clips]
    written = _write(decoder, tokenizer, limits, on_step)
    return [tokenizer.decode(tokens).strip() for tokens in written]


def _encode(model: Whisper, clip: Samples) -> Tensor:
    encoder, lead = model.encoder, round(LEAD_SECONDS * RATE)
    seconds = max(SHORTEST_WINDOW_SECONDS, len(clip) / RATE + TAIL_SECONDS)
    length = min(round(seconds) * RATE, whisper.audio.N_SAMPLES)
    padded = whisper.pad_or_trim(np.pad(clip, (lead, 0)), length)
    mel = whisper.log_mel_spectrogram(padded, model.dims.n_mels).to(encoder.conv1.weight)
    x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel[None])))).transpose(1, 2)
    x = x + encoder.positional_embedding[: x.shape[1]]
    for block in encoder.blocks:
        x = block(x)
    encoded: Tensor = encoder.ln_post(x)
    return encoded


def _write(
    decoder: "_Decoder", tokenizer: Tokenizer, limits: list[int], on_step: Callable[[], None]
) -> list[list[int]]:
    written: list[list[int]] = [[] for _ in limits]
    going = list(range(len(limits)))
    unwanted = list(tokenizer.non_speech_tokens)
    while True:
        logits = decoder.logits()[:, : tokenizer.eot + 1]
        logits[:, unwanted] = -torch.inf
        tokens = logits.argmax(-1)
        rows = []
        for row, (clip, token) in enumerate(zip(going, tokens.tolist(), strict=True)):
            if token != tokenizer.eot and len(written[clip]) < limits[clip]:
                written[clip].append(token)
                rows.append(row)
        if not rows:
            return written
        if len(rows) < len(going):
            decoder.keep(rows)
            going = [going[row] for row in rows]
        decoder.feed(tokens[rows])
        on_step()


class _Decoder:
    """Whisper's, a token at a time, with a row for each clip. No row sees another's audio."""

    def __init__(self, model: Whisper, features: Sequence[Tensor]) -> None:
        self._model = model.decoder
        blocks = self._model.blocks
        self._audio = [[_project(block.cross_attn, x) for x in features] for block in blocks]
        nothing = features[0].new_zeros(len(features), 0, features[0].shape[-1])
        self._text = [_project(block.attn, nothing) for block in blocks]
        self._state = nothing

    def feed(self, tokens: Tensor) -> None:
        model, place = self._model, self._text[0][0].shape[2]
        x = (model.token_embedding(tokens) + model.positional_embedding[place])[:, None]
        for layer, block in enumerate(model.blocks):
            normed = block.attn_ln(x)
            (keys, values), (key, value) = self._text[layer], _project(block.attn, normed)
            text = self._text[layer] = torch.cat([keys, key], 2), torch.cat([values, value], 2)
            query = _by_head(block.attn, block.attn.query(normed))
            x = x + block.attn.out(_attend(query, text))
            queries = _by_head(block.cross_attn, block.cross_attn.query(block.cross_attn_ln(x)))
            attended = map(_attend, torch.split(queries, 1), self._audio[layer])
            x = x + block.cross_attn.out(torch.cat(list(attended)))
            x = x + block.mlp(block.mlp_ln(x))
        self._state = model.ln(x)

    def logits(self) -> Tensor:
        return functional.linear(self._state[:, 0], self._model.token_embedding.weight).float()

    def keep(self, rows: list[int]) -> None:
        self._audio = [[layer[row] for row in rows] for layer in self._audio]
        self._text = [(keys[rows], values[rows]) for keys, values in self._text]


def _by_head(attention: MultiHeadAttention, x: Tensor) -> Tensor:
    return torch.unflatten(x, -1, (attention.n_head, -1)).transpose(1, 2).contiguous()


def _project(attention: MultiHeadAttention, x: Tensor) -> _KeysAndValues:
    return _by_head(attention, attention.key(x)), _by_head(attention, attention.value(x))


def _attend(query: Tensor, source: _KeysAndValues) -> Tensor:
    return functional.scaled_dot_product_attention(query, *source).transpose(1, 2).flatten(2)
