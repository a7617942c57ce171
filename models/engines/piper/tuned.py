"""A voice with its flow and vocoder on our kernels. Only its text side is left to ONNX Runtime."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from models.audio.samples import Samples
from models.engines.piper.decoder import Decoder
from models.engines.piper.inputs import graph_inputs
from models.engines.piper.keeping import Arrays, Weights, as_array, kept
from models.engines.piper.layout import packed, unpacked
from models.engines.piper.registers import Registers
from models.engines.piper.sessions import RUNTIME_VERSION, Session, simplified
from models.engines.piper.tuned_convolution import TunedConvolution

log = logging.getLogger(__name__)

_RECIPE = 1
# How many of the decoder's windows make a chunk of a stream: 1.5 seconds, then 4.5 at a time.
_FIRST_CHUNK, _LATER_CHUNKS = 16, 48
_TRIAL_IDS = [1, 0, 20, 0, 14, 0, 24, 0, 27, 0, 2]
# Of the trial's peak. Rounding gives a hundredth of this.
_TOLERANCE = 1e-3


class TunedNetwork:
    def __init__(self, parts: Arrays, registers: Registers) -> None:
        self._encoder = Session(parts["encoder"].tobytes())
        self._decoder = Decoder(unpacked(parts), partial(TunedConvolution, registers=registers))

    def run(self, inputs: Arrays, streaming: bool) -> Iterator[Samples]:
        """A stream is made exactly as the whole is."""
        pieces = _decode(self._decoder, self._encoder.run(inputs))
        for count in chain([_FIRST_CHUNK], repeat(_LATER_CHUNKS)):
            if not (chunk := list(islice(pieces, count))):
                return
            yield np.concatenate(chunk)


def tuned_network(weights: Weights, registers: Registers) -> TunedNetwork | None:
    """None for a voice that is not built as Piper's usually are."""
    name = f"{weights.content_hash}-tuned-{_RECIPE}-{RUNTIME_VERSION}"
    parts = kept(name, lambda: _parts(weights.fetch()))
    if "objection" in parts:
        log.info(
            "The voice with the hash %s runs untuned: %s", weights.content_hash, parts["objection"]
        )
        return None
    return TunedNetwork(parts, registers)


def _parts(weights: Path) -> Arrays:
    from models.engines.piper import graphs, reading  # onnx is slow to import.

    model = graphs.with_noise_as_inputs(weights)
    try:
        found = reading.read_decoder(model.graph)
        whole = graphs.up_to(model, [model.graph.output[0].name, *found.inputs])
        _try_against(Session(whole, optimise=False), Decoder(found.layout, lambda plain: plain))
    except ValueError as error:
        return {"objection": np.array(str(error))}
    encoder = simplified(graphs.up_to(model, found.inputs))
    return {"encoder": as_array(encoder), **packed(found.layout)}


def _try_against(whole: Session, decoder: Decoder) -> None:
    inputs = graph_inputs(_TRIAL_IDS, (1, 1, 1), 1, np.random.default_rng(0))
    expected, *encoded = whole.run(inputs)
    found = np.concatenate(list(_decode(decoder, encoded)))
    if not np.abs(found - expected.reshape(-1)).max() <= _TOLERANCE * np.abs(expected).max():
        raise ValueError("its graph does more than was read from it")


def _decode(decoder: Decoder, encoded: Sequence[Samples]) -> Iterator[Samples]:
    latent, *speaker = encoded
    return decoder.decode(latent[0].T, [bias.reshape(-1) for bias in speaker])
