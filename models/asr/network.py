"""Runs Whisper's encoder and decoder so that a short clip costs only its length.

Clips run in groups, which are padded and masked. On a CPU each clip is a group of its own, so
nothing is padded. On an accelerator the whole batch is one group, so few kernels are launched.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import whisper
from torch import Tensor
from torch.nn import functional
from whisper.model import ResidualAttentionBlock, Whisper

from models.asr.checkpoint import Heads
from models.asr.quantisation import FloatLinear
from models.audio.samples import Samples
from models.transfers import upload

FRAME_SAMPLES = whisper.audio.N_SAMPLES_PER_TOKEN
# Whisper needs the silence that fills its 30 seconds, or it repeats itself. The first frames of
# that silence are kept. Of the rest there is an even sample, and each counts for those left out.
TAIL_FRAMES, SAMPLED_FRAMES = 25, 48
# With fewer, it makes nonsense of a clip of a word or two.
FEWEST_KEPT_FRAMES = 200
# The short window is measured for whisper-base, and tested with whisper-tiny. It makes
# whisper-large-v3-turbo say words twice, so wider models get all 30 seconds.
WIDEST_WITH_SHORT_WINDOW = 512
FRAME_BUCKET = 64  # A group is padded to a multiple of this, so that shapes repeat.

_KeysAndValues = tuple[Tensor, Tensor]


@dataclass
class Cache:
    """Holds a group of clips' keys and values, layer by layer."""

    audio: list[_KeysAndValues]
    log_weights: Tensor  # This is the log of how many frames each one stands for.
    is_live: np.ndarray  # For each clip and cached token, it is neither padding nor taken back.
    text: dict[int, _KeysAndValues] = field(default_factory=dict)

    def take_back(self, row: int, count: int) -> None:
        """Forget one clip's last tokens."""
        self.is_live[row, np.flatnonzero(self.is_live[row])[::-1][:count]] = False

    def extend(self, counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Make room for each clip's next tokens. Return their positions, and what each may see."""
        old = self.is_live[:, : np.flatnonzero(self.is_live.any(0)).max(initial=-1) + 1]
        steps = np.arange(max(counts))
        is_new = steps < np.array(counts)[:, None]
        self.is_live = np.hstack([old, is_new])
        is_earlier = np.arange(self.is_live.shape[1]) <= old.shape[1] + steps[:, None]
        may_see = np.hstack([old, np.ones_like(is_new)])[:, None] & is_earlier
        return (old.sum(1, keepdims=True) + steps) * is_new, may_see[:, None]

    def self_attend(self, layer: int, bias: Tensor, query: Tensor, *new: Tensor) -> Tensor:
        keys, values = new
        if before := bias.shape[-1] - query.shape[2]:
            old_keys, old_values = self.text[layer]
            keys = torch.cat([old_keys[:, :, :before], keys], 2)
            values = torch.cat([old_values[:, :, :before], values], 2)
        self.text[layer] = keys, values
        return _attend(query, (keys, values), bias)


@dataclass(frozen=True)
class DecoderOutput:
    """Holds a group's results, as [clip, token, ...] with its padding."""

    states: Tensor
    attention: list[Tensor]  # Each token scores each frame, in each head that was asked for.


@dataclass(frozen=True)
class Network:
    model: Whisper
    linear: FloatLinear

    def encode(self, clips: Sequence[Samples]) -> Cache:
        frames, log_weights = self._frames(clips)
        x, shape = frames.flatten(0, 1), frames.shape[:2]
        for block in self.model.encoder.blocks:
            projected = self._self_projections(block, x)
            query, *source = (_by_head(each, shape, block.attn.n_head) for each in projected)
            x += self.linear.project(_attend(query, source, log_weights), block.attn.out)[0]
            x += self._feed_forward(block, x)
        attentions = [block.cross_attn for block in self.model.decoder.blocks]
        layers = [layer for each in attentions for layer in (each.key, each.value)]
        projected = self.linear.project(self.model.encoder.ln_post(x), *layers)
        by_head = [_by_head(each, shape, attentions[0].n_head).contiguous() for each in projected]
        audio = list(zip(by_head[::2], by_head[1::2], strict=True))
        return Cache(audio, log_weights, np.zeros((len(clips), 0), bool))

    def decode(
        self, groups: Sequence[tuple[Cache, Sequence[Sequence[int]]]], heads: Heads = ()
    ) -> list[DecoderOutput]:
        """Feed each clip of each group any number of tokens.

        The groups share the reading of the weights, which is most of a CPU's cost, and no more.
        """
        decoder, project = self.model.decoder, self.linear.project
        embedded, biases = zip(*(self._embed(*group) for group in groups), strict=True)
        shapes = [each.shape[:2] for each in embedded]
        x = torch.cat([each.flatten(0, 1) for each in embedded])

        def by_group(x: Tensor, heads: int = self.model.dims.n_text_head) -> list[Tensor]:
            parts = torch.split(x, [math.prod(shape) for shape in shapes])
            return [_by_head(*each, heads) for each in zip(parts, shapes, strict=True)]

        caches = [cache for cache, _ in groups]
        attention: list[list[Tensor]] = [[] for _ in groups]
        for layer, block in enumerate(decoder.blocks):
            parts = zip(
                caches, biases, *map(by_group, self._self_projections(block, x)), strict=True
            )
            attended = [cache.self_attend(layer, *each) for cache, *each in parts]
            x += project(torch.cat(attended), block.attn.out)[0]
            [queries] = project(block.cross_attn_ln(x), block.cross_attn.query)
            attended = []
            for cache, query, scores in zip(caches, by_group(queries), attention, strict=True):
                keys, _ = audio = cache.audio[layer]
                attended.append(_attend(query, audio, cache.log_weights))
                for head in (head for its_layer, head in heads if its_layer == layer):
                    scores.append(query[:, head] @ keys[:, head].mT / query.shape[-1] ** 0.5)
            x += project(torch.cat(attended), block.cross_attn.out)[0]
            x += self._feed_forward(block, x)
        states = [each[:, 0] for each in by_group(decoder.ln(x), heads=1)]
        return list(map(DecoderOutput, states, attention))

    def logits(self, states: Tensor) -> Tensor:
        """Score the token that follows each state."""
        return self.linear.project(states, self.model.decoder.token_embedding)[0].float()

    def upload(self, values: np.ndarray) -> Tensor:
        return upload(torch.from_numpy(values), self.model.device)

    def _embed(self, cache: Cache, tokens: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Return the padded embeddings, and the bias that masks their attention to one another."""
        decoder = self.model.decoder
        positions, may_see = cache.extend([len(each) for each in tokens])
        ids = np.array([[*each, *[0] * (positions.shape[1] - len(each))] for each in tokens])
        x = decoder.token_embedding(self.upload(ids))
        x += decoder.positional_embedding[self.upload(positions)]
        return x, self.upload(np.where(may_see, np.float32(0), -np.inf)).to(x.dtype)

    def _frames(self, clips: Sequence[Samples]) -> tuple[Tensor, Tensor]:
        """Return the encoder's input, and the bias that weighs each frame and masks the padding."""
        encoder, window = self.model.encoder, self.model.dims.n_audio_ctx
        all_kept = [self._kept_frames(clip) for clip in clips]
        longest = max(all_kept)
        if len(clips) > 1:
            longest = min(-(-longest // FRAME_BUCKET) * FRAME_BUCKET, window)
        waves = np.zeros((len(clips), longest * FRAME_SAMPLES), np.float32)
        shape = len(clips), min(longest + SAMPLED_FRAMES, window)
        positions, sources = np.zeros((2, *shape), np.int64)
        log_weights = np.full(shape, -np.inf, np.float32)
        for row, (clip, kept) in enumerate(zip(clips, all_kept, strict=True)):
            waves[row, : len(clip)] = clip
            positions[row, :kept], log_weights[row, :kept] = np.arange(kept), 0
            sources[row] = positions[row]
            if stride := (window - kept) / SAMPLED_FRAMES:
                sampled = slice(kept, kept + SAMPLED_FRAMES)
                positions[row, sampled] = kept + (np.arange(SAMPLED_FRAMES) + 0.5) * stride
                log_weights[row, sampled] = math.log(stride)
                # All frames of silence are alike, but for the last, where the convolutions end.
                sources[row, kept - 1 :] = kept - 2
        mel = _log_mel(self.upload(waves), self.model.dims.n_mels).to(encoder.conv1.weight)
        x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).mT
        x = x.take_along_dim(self.upload(sources)[..., None], 1)
        x = x + encoder.positional_embedding[self.upload(positions)]
        return x.contiguous(), self.upload(log_weights).to(x.dtype)[:, None, None]

    def _kept_frames(self, clip: Samples) -> int:
        window: int = self.model.dims.n_audio_ctx
        kept: int = max(len(clip) // FRAME_SAMPLES + TAIL_FRAMES, FEWEST_KEPT_FRAMES)
        may_shorten = self.model.dims.n_audio_state <= WIDEST_WITH_SHORT_WINDOW
        return kept if may_shorten and kept + SAMPLED_FRAMES < window else window

    def _self_projections(self, block: ResidualAttentionBlock, x: Tensor) -> list[Tensor]:
        layers = block.attn.query, block.attn.key, block.attn.value
        return self.linear.project(block.attn_ln(x), *layers)

    def _feed_forward(self, block: ResidualAttentionBlock, x: Tensor) -> Tensor:
        up, _, down = block.mlp
        return self.linear.feed_forward(block.mlp_ln(x), up, down)


def _log_mel(waves: Tensor, bands: int) -> Tensor:
    """This is `whisper.log_mel_spectrogram`, except that each row's own peak sets its floor."""
    size, hop = whisper.audio.N_FFT, whisper.audio.HOP_LENGTH
    window = torch.hann_window(size, device=waves.device)
    power = torch.stft(waves, size, hop, window=window, return_complex=True)[..., :-1].abs() ** 2
    filters = upload(whisper.audio.mel_filters("cpu", bands), waves.device)
    levels = (filters @ power).clamp(min=1e-10).log10()
    return (levels.maximum(levels.amax((1, 2), keepdim=True) - 8) + 4) / 4


def _by_head(x: Tensor, shape: Sequence[int], heads: int) -> Tensor:
    return x.view(*shape, heads, -1).transpose(1, 2)


def _attend(query: Tensor, source: Sequence[Tensor], bias: Tensor) -> Tensor:
    keys, values = source
    attended = functional.scaled_dot_product_attention(query, keys, values, bias)
    return attended.transpose(1, 2).flatten(2).flatten(0, 1)
