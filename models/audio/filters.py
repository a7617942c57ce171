"""Runs mono samples through FFmpeg's filters."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import cast

import av
import av.filter

from models.audio.samples import Samples


class Filters:
    def __init__(self, sample_rate: int, *chain: str) -> None:
        """Each is written as for `ffmpeg -af`."""
        self._sample_rate = sample_rate
        self._frames = 0
        graph = self._graph = av.filter.Graph()
        source = graph.add_abuffer(
            sample_rate=sample_rate, format="flt", layout="mono", time_base=Fraction(1, sample_rate)
        )
        steps = [graph.add(*each.split("=", 1)) for each in (*chain, "aformat=sample_fmts=flt")]
        graph.link_nodes(source, *steps, graph.add("abuffersink")).configure()

    def push(self, samples: Samples | None) -> Iterator[av.AudioFrame]:
        """What is ready. None ends the audio."""
        frame = None
        if samples is not None:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", "mono")
            frame.sample_rate, frame.pts = self._sample_rate, self._frames
            self._frames += len(samples)
        self._graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield cast(av.AudioFrame, self._graph.pull())
