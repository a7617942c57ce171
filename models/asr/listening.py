"""Transcribes many short takes at once, and pays only for their length.

Whisper's own decoder wants 30 seconds for each. Here the encoder sees a take and a little silence,
and the decoder, whose time goes on reading its weights, writes all the takes side by side.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
import whisper
from torch import Tensor
from torch.nn import functional
from whisper.model import MultiHeadAttention, Whisper
from whisper.tokenizer import Tokenizer, get_tokenizer

from models.asr.checkpoint import Heads
from models.asr.hearing import Hearing
from models.asr.placing import FRAME_SECONDS, Spelling, place, spell
from models.audio.levels import step_levels
from models.audio.samples import Samples
from models.text.cleaning import clean

RATE = whisper.audio.SAMPLE_RATE
# With less silence after the speech, or a shorter window, it repeats itself.
LEAD_SECONDS, TAIL_SECONDS, SHORTEST_WINDOW_SECONDS = 0.2, 4.0, 10.0
# Several times the pace of speech, in any script. It ends a transcript that goes round in circles.
TOKENS_PER_SECOND, SPARE_TOKENS = 14, 10
SPARE_FRAMES = 10

_KeysAndValues = tuple[Tensor, Tensor]


@torch.inference_mode()
def transcribe(
    model: Whisper,
    heads: Heads,
    clips: Sequence[tuple[Samples, str]],
    language: str | None,
    on_step: Callable[[], None],
) -> list[Hearing]:
    """Each clip is under 30 seconds, at `RATE`, and comes with the text that it should say. That
    has no bearing on its transcript. With no language, each one's is detected."""
    tokenizer = get_tokenizer(
        model.is_multilingual, num_languages=model.num_languages, language=language or "en"
    )
    audio = []
    for samples, _ in clips:
        features = _encode(model, samples)
        audio.append([_project(block.cross_attn, features) for block in model.decoder.blocks])
        on_step()
    decoder = _Decoder(model, audio)
    prompts = torch.tensor([tokenizer.sot_sequence_including_notimestamps] * len(clips))
    languages = [tokenizer.language or "en"] * len(clips)
    decoder.feed(prompts[:, :1])
    if language is None and model.is_multilingual:
        spoken = torch.tensor(tokenizer.all_language_tokens)
        prompts[:, 1] = spoken[decoder.logits().cpu()[:, spoken].argmax(-1)]
        languages = [tokenizer.decode([token]).strip("<|>") for token in prompts[:, 1].tolist()]
    for column in range(1, prompts.shape[1]):
        decoder.feed(prompts[:, column : column + 1])
    most = model.dims.n_text_ctx // 2
    limits = [min(most, SPARE_TOKENS + TOKENS_PER_SECOND * len(clip) // RATE) for clip, _ in clips]
    hearings = []
    for number, tokens in enumerate(_write(decoder, tokenizer, limits, on_step)):
        (samples, text), hearing = (
            clips[number],
            Hearing(clean(tokenizer.decode(tokens)), languages[number]),
        )
        spelling = spell(text, tokenizer.encoding.encode_ordinary)
        if heads and 0 < len(spelling.tokens) <= most:
            reader = _Decoder(model, audio[number : number + 1])
            hearing = _placed(hearing, reader, heads, prompts[number], spelling, samples)
        hearings.append(hearing)
    return hearings


def _placed(
    hearing: Hearing,
    reader: "_Decoder",
    heads: Heads,
    prompt: Tensor,
    spelling: Spelling,
    samples: Samples,
) -> Hearing:
    levels = step_levels(_led_in(samples), round(FRAME_SECONDS * RATE))
    looks = reader.feed(torch.cat([prompt, torch.tensor(spelling.tokens)])[None], heads)
    # A token is looked for from the place before it.
    scores = torch.stack(looks)[:, len(prompt) - 1 :, : len(levels) + SPARE_FRAMES]
    attention = scores.float().softmax(-1).mean(0).cpu().numpy()
    following = reader.logits()[len(prompt) - 1 : -1].log_softmax(-1).cpu().numpy()
    likelihoods = following[np.arange(len(following)), spelling.tokens]
    words, stray_seconds = place(spelling, likelihoods, attention, levels, LEAD_SECONDS)
    return replace(hearing, words=words, stray_seconds=stray_seconds)


def _led_in(clip: Samples) -> Samples:
    return np.pad(clip, (round(LEAD_SECONDS * RATE), 0))


def _encode(model: Whisper, clip: Samples) -> Tensor:
    encoder = model.encoder
    seconds = max(SHORTEST_WINDOW_SECONDS, len(clip) / RATE + TAIL_SECONDS)
    length = min(round(seconds) * RATE, whisper.audio.N_SAMPLES)
    padded = whisper.pad_or_trim(_led_in(clip), length)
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
        decoder.feed(tokens[rows, None])
        on_step()


class _Decoder:
    """Whisper's, with a row for each clip. No row sees another's audio."""

    def __init__(self, model: Whisper, audio: Sequence[list[_KeysAndValues]]) -> None:
        self._model = model.decoder
        self._audio = audio  # By row, then by layer.
        nothing = audio[0][0][0].new_zeros(len(audio), 0, model.dims.n_text_state)
        self._text = [_project(block.attn, nothing) for block in self._model.blocks]
        self._state = nothing

    def feed(self, tokens: Tensor, heads: Heads = ()) -> list[Tensor]:
        """One token for each row, or at the start any number. Returns how the first row's score
        each frame, in each of these heads."""
        model, first, count = self._model, self._text[0][0].shape[2], tokens.shape[1]
        x = model.token_embedding(tokens.to(self._state.device))
        x = x + model.positional_embedding[first : first + count]
        looks = []
        for layer, block in enumerate(model.blocks):
            normed = block.attn_ln(x)
            (keys, values), (key, value) = self._text[layer], _project(block.attn, normed)
            text = self._text[layer] = torch.cat([keys, key], 2), torch.cat([values, value], 2)
            query = _by_head(block.attn, block.attn.query(normed))
            x = x + block.attn.out(_attend(query, text, is_causal=count > 1))
            queries = _by_head(block.cross_attn, block.cross_attn.query(block.cross_attn_ln(x)))
            audio = [row[layer] for row in self._audio]
            for head in (head for its_layer, head in heads if its_layer == layer):
                looks.append(queries[0, head] @ audio[0][0][0, head].T / queries.shape[-1] ** 0.5)
            attended = map(_attend, torch.split(queries, 1), audio)
            x = x + block.cross_attn.out(torch.cat(list(attended)))
            x = x + block.mlp(block.mlp_ln(x))
        self._state = model.ln(x)
        return looks

    def logits(self) -> Tensor:
        """For what follows each token that was last fed, row after row."""
        return functional.linear(
            self._state.flatten(0, 1), self._model.token_embedding.weight
        ).float()

    def keep(self, rows: list[int]) -> None:
        self._audio = [self._audio[row] for row in rows]
        self._text = [(keys[rows], values[rows]) for keys, values in self._text]


def _by_head(attention: MultiHeadAttention, x: Tensor) -> Tensor:
    return torch.unflatten(x, -1, (attention.n_head, -1)).transpose(1, 2).contiguous()


def _project(attention: MultiHeadAttention, x: Tensor) -> _KeysAndValues:
    return _by_head(attention, attention.key(x)), _by_head(attention, attention.value(x))


def _attend(query: Tensor, source: _KeysAndValues, *, is_causal: bool = False) -> Tensor:
    attended = functional.scaled_dot_product_attention(query, *source, is_causal=is_causal)
    return attended.transpose(1, 2).flatten(2)
