"""The text encoder is a transformer with relative positions for near neighbours."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from models.audio.samples import Samples
from models.compiled.serialisation import serialisable
from models.engines.piper.vits.convolution import Layer

_EPSILON = 1e-5
# Below this an exponential is subnormal or nearly so, and arithmetic on those is very slow.
_LEAST_EXPONENT = -50


@serialisable
class Norm:
    gain: Samples
    bias: Samples

    def __call__(self, signal: Samples) -> Samples:
        width = len(self.gain)
        centred: Samples = signal - np.einsum("tc->t", signal)[:, None] / width
        centred *= (np.einsum("tc,tc->t", centred, centred)[:, None] / width + _EPSILON) ** -0.5
        centred *= self.gain
        centred += self.bias
        return centred


@serialisable
class Attention:
    query: Layer  # Its weights include the scores' scale.
    key: Layer
    value: Layer
    output: Layer
    near_keys: Samples  # [distance, channel of a head]
    near_values: Samples

    def __call__(self, signal: Samples) -> Samples:
        """Return the attention's output plus the signal."""
        count, (distances, width) = len(signal), self.near_keys.shape
        queries, keys, values = (
            np.hsplit(layer(signal), signal.shape[1] // width)
            for layer in (self.query, self.key, self.value)
        )
        # With margins, each row's near neighbours lie on a band that one view can take in.
        reach = distances // 2
        padded = np.empty((count, count + 2 * reach), np.float32)
        scores = padded[:, reach:-reach]
        band = as_strided(padded, (count, distances), (sum(padded.strides), padded.itemsize))
        heads = []
        for query, key, value in zip(queries, keys, values, strict=True):
            padded[:, :reach] = padded[:, -reach:] = -np.inf
            np.matmul(query, key.T, out=scores)
            band += query @ self.near_keys.T
            totals = exponentiate(padded)
            heads.append((scores @ value + band @ self.near_values) / totals)
        return self.output(np.hstack(heads), signal)


def exponentiate(scores: Samples) -> Samples:
    """Makes each row its softmax times a total, in place, and returns the totals."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(scores, _LEAST_EXPONENT, out=scores), out=scores)
    totals: Samples = np.einsum("tc->t", scores)[:, None]
    return totals


@serialisable
class EncoderLayer:
    attention: Attention
    attention_norm: Norm
    widen: Layer
    narrow: Layer
    norm: Norm

    def __call__(self, signal: Samples) -> Samples:
        signal = self.attention_norm(self.attention(signal))
        return self.norm(self.narrow(self.widen(signal), signal))


@serialisable
class Encoder:
    embeddings: Samples
    layers: list[EncoderLayer]

    def __call__(self, ids: np.ndarray) -> Samples:
        signal: Samples = self.embeddings[ids]
        for layer in self.layers:
            signal = layer(signal)
        return signal
