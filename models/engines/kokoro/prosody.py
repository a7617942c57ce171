"""The prosody predictor reads phonemes and decides their durations, pitch and energy.

Token ids are [batch, token]. A style is one vector, or [batch, 1, channel] with one for each row.
"""

import torch
from torch import Tensor
from torch.nn import functional

from models.engines.kokoro.layers import Layers

BERT_PASSES = 12
BERT_HEADS = 12
BERT_EPSILON = 1e-12


def run_albert(layers: Layers, ids: Tensor) -> Tensor:
    """Encode each token in its sentence, whatever the voice."""
    weights = layers.weights

    def normalise(name: str, x: Tensor) -> Tensor:
        scale, shift = weights[f"bert.{name}.weight"], weights[f"bert.{name}.bias"]
        return functional.layer_norm(x, scale.shape, scale, shift, BERT_EPSILON)

    def heads(name: str, x: Tensor) -> Tensor:
        projected = layers.linear(f"bert.layer.attention.{name}", x)
        return projected.reshape(*ids.shape, BERT_HEADS, -1).transpose(1, 2)

    x = (
        weights["bert.embeddings.word_embeddings.weight"][ids]
        + weights["bert.embeddings.token_type_embeddings.weight"][0]
        + weights["bert.embeddings.position_embeddings.weight"][: ids.shape[1]]
    )
    x = normalise("embeddings.LayerNorm", x)
    x = layers.linear("bert.encoder.embedding_hidden_mapping_in", x)
    for _ in range(BERT_PASSES):
        attended = layers.attend(heads("query", x), heads("key", x), heads("value", x))
        x = x + layers.linear("bert.layer.attention.dense", attended.transpose(1, 2).flatten(2))
        x = normalise("layer.attention.LayerNorm", x)
        hidden = functional.gelu(layers.linear("bert.layer.ffn", x), approximate="tanh")
        x = x + layers.linear("bert.layer.ffn_output", hidden)
        x = normalise("layer.full_layer_layer_norm", x)
    return layers.linear("bert_encoder", x)


def encode_prosody(layers: Layers, context: Tensor, style: Tensor) -> Tensor:
    """Encode how a voice will say each token."""
    styles = style.expand(*context.shape[:2], -1)
    x = context
    for index in (0, 2, 4):
        x = layers.lstm(f"predictor.text_encoder.lstms.{index}", torch.cat([x, styles], -1))
        gain, shift = layers.gain_and_shift(f"predictor.text_encoder.lstms.{index + 1}", style)
        x = functional.layer_norm(x, x.shape[-1:]) * gain + shift
    return torch.cat([x, styles], -1)


def predict_durations(layers: Layers, encoded: Tensor) -> Tensor:
    """Return each token's duration, in fractional frames."""
    x = layers.lstm("predictor.lstm", encoded)
    return layers.linear("predictor.duration_proj.linear_layer", x).sigmoid().sum(-1)


def whole_frames(durations: Tensor) -> Tensor:
    return durations.round().clamp(min=1).long()


def repeat_by_frames(per_token: Tensor, frames: Tensor, total: int | None = None) -> Tensor:
    """Repeat each token's features for each of its frames, and pad with zeros to `total`."""
    times = torch.arange(total or int(frames.sum()), device=frames.device)[:, None]
    ends = frames.cumsum(-1)[..., None, :]
    alignment = (times < ends) & (times >= ends - frames[..., None, :])
    # This is a product, since the gradient of indexing does not repeat on an accelerator.
    return alignment.to(per_token) @ per_token


def predict_curves(layers: Layers, by_frame: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
    """Return pitch in hertz and log energy, twice a frame, from the encoding of each frame."""
    shared = layers.lstm("shared", by_frame)
    norm = layers.adain(style)

    def curve(name: str) -> Tensor:
        x = shared
        for index in range(3):
            x = layers.residual_block(f"{name}.{index}", x, norm)
        return layers.conv(f"{name}_proj", x).flatten(1)

    return curve("F0"), curve("N")
