"""Runs Whisper's encoder and decoder so that a short clip costs only its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import whisper
from torch import Tensor
from torch.nn import functional
from whisper.model import ResidualAttentionBlock, Whisper

from models.asr.checkpoint import Heads
from models.asr.quantisation import FloatLinear
from models.audio.samples import Samples

FRAME_SAMPLES = whisper.audio.N_SAMPLES_PER_TOKEN
# Whisper needs the silence that fills its 30 seconds, or it repeats itself. The first frames of
# that silence are kept. Of the rest there is an even sample, and each counts for those left out.
TAIL_FRAMES, SAMPLED_FRAMES = 25, 48
# With fewer, it makes nonsense of a clip of a word or two.
FEWEST_KEPT_FRAMES = 200

_KeysAndValues = tuple[Tensor, Tensor]


@dataclass
class Cache:
    """Holds one clip's keys and values, layer by layer."""

    audio: list[_KeysAndValues]
    log_weights: Tensor  # This is the log of how many frames each one stands for.
    text: dict[int, _KeysAndValues] = field(default_factory=dict)
    length: int = 0  # This counts tokens. Lower it to take some back.


@dataclass(frozen=True)
class DecoderOutput:
    states: Tensor
    attention: list[Tensor]  # Each token scores each frame, in each head that was asked for.


@dataclass(frozen=True)
class Network:
    model: Whisper
    linear: FloatLinear

    def encode(self, clip: Samples) -> Cache:
        x, log_weights = self._frames(clip)
        for block in self.model.encoder.blocks:
            query, *source = self._self_projections(block, x)
            x += self.linear.project(_attend(query, source, log_weights), block.attn.out)[0]
            x += self._feed_forward(block, x)
        attentions = [block.cross_attn for block in self.model.decoder.blocks]
        layers = [layer for each in attentions for layer in (each.key, each.value)]
        projected = self.linear.project(self.model.encoder.ln_post(x), *layers)
        by_head = [_by_head(each, attentions[0].n_head).contiguous() for each in projected]
        return Cache(list(zip(by_head[::2], by_head[1::2], strict=True)), log_weights)

    def decode(
        self, caches: Sequence[Cache], tokens: Sequence[Sequence[int]], heads: Heads = ()
    ) -> list[DecoderOutput]:
        """Feeds each clip any number of tokens. The clips share the reading of the weights, which
        is most of the cost, and nothing else: there is no padding."""
        decoder, project = self.model.decoder, self.linear.project
        counts, device = [len(each) for each in tokens], self.model.device
        positions = [c.length + n for c, m in zip(caches, counts, strict=True) for n in range(m)]
        x = decoder.token_embedding(
            torch.tensor([t for each in tokens for t in each], device=device)
        )
        x += decoder.positional_embedding[positions]
        attention: list[list[Tensor]] = [[] for _ in caches]
        for layer, block in enumerate(decoder.blocks):
            parts = (torch.split(each, counts, 2) for each in self._self_projections(block, x))
            attended = [_self_attend(layer, *each) for each in zip(caches, *parts, strict=True)]
            x += project(torch.cat(attended), block.attn.out)[0]
            [queries] = project(block.cross_attn_ln(x), block.cross_attn.query)
            by_clip = torch.split(_by_head(queries, block.cross_attn.n_head), counts, 2)
            attended = []
            for cache, query, own_scores in zip(caches, by_clip, attention, strict=True):
                keys, _ = audio = cache.audio[layer]
                attended.append(_attend(query, audio, cache.log_weights))
                for head in (head for its_layer, head in heads if its_layer == layer):
                    own_scores.append(query[0, head] @ keys[0, head].T / query.shape[-1] ** 0.5)
            x += project(torch.cat(attended), block.cross_attn.out)[0]
            x += self._feed_forward(block, x)
        for cache, count in zip(caches, counts, strict=True):
            cache.length += count
        return list(map(DecoderOutput, decoder.ln(x).split(counts), attention))

    def logits(self, states: Sequence[Tensor]) -> Sequence[Tensor]:
        """Score the token that follows each state."""
        [scores] = self.linear.project(torch.cat([*states]), self.model.decoder.token_embedding)
        return torch.split(scores.float(), [len(each) for each in states])

    def _frames(self, clip: Samples) -> tuple[Tensor, Tensor]:
        encoder, window = self.model.encoder, self.model.dims.n_audio_ctx
        kept = max(len(clip) // FRAME_SAMPLES + TAIL_FRAMES, FEWEST_KEPT_FRAMES)
        kept = kept if kept + SAMPLED_FRAMES < window else window
        padded = whisper.pad_or_trim(clip, kept * FRAME_SAMPLES)
        mel = whisper.log_mel_spectrogram(padded, self.model.dims.n_mels).to(encoder.conv1.weight)
        x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).T
        positions, log_weights = list(range(kept)), [0.0] * kept
        if stride := (window - kept) / SAMPLED_FRAMES:
            positions += [int(kept + (number + 0.5) * stride) for number in range(SAMPLED_FRAMES)]
            log_weights += [math.log(stride)] * SAMPLED_FRAMES
            # All frames of silence are alike, but for the last, where the convolutions end.
            x = torch.cat([x[:-1], x[-2].expand(1 + SAMPLED_FRAMES, -1)])
        return (x + encoder.positional_embedding[positions]).contiguous(), x.new_tensor(
            [log_weights]
        )

    def _self_projections(self, block: ResidualAttentionBlock, x: Tensor) -> list[Tensor]:
        layers = block.attn.query, block.attn.key, block.attn.value
        projected = self.linear.project(block.attn_ln(x), *layers)
        return [_by_head(each, block.attn.n_head) for each in projected]

    def _feed_forward(self, block: ResidualAttentionBlock, x: Tensor) -> Tensor:
        up, _, down = block.mlp
        return self.linear.feed_forward(block.mlp_ln(x), up, down)


def _self_attend(layer: int, cache: Cache, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Let each new token attend to itself and to those before it."""
    if before := cache.length:
        old_keys, old_values = cache.text[layer]
        keys = torch.cat([old_keys[:, :, :before], keys], 2)
        values = torch.cat([old_values[:, :, :before], values], 2)
    cache.text[layer] = keys, values
    mask = query.new_full((query.shape[2], keys.shape[2]), -torch.inf).triu_(before + 1)
    return _attend(query, (keys, values), mask)


def _by_head(x: Tensor, heads: int) -> Tensor:
    return x.view(1, len(x), heads, -1).transpose(1, 2)


def _attend(query: Tensor, source: Sequence[Tensor], bias: Tensor) -> Tensor:
    keys, values = source
    attended = functional.scaled_dot_product_attention(query, keys, values, bias)
    return attended[0].transpose(0, 1).flatten(1)
