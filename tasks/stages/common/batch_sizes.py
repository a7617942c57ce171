"""Sizes a worker's batches by its speed, and halves them when it runs out of memory."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from models.devices import is_out_of_memory, type_of
from models.engines.protocol import Outcome
from models.errors import FailedTakeError
from models.utterance import Utterance
from store.scheduling.fair_share import BatchLimit
from tasks.stages.common.loaded_models import LoadedModels

# Memory may have been short only for a while, so a halved batch doubles again after this many.
BATCHES_BEFORE_GROWING = 50

log = logging.getLogger(__name__)


class BatchSizes:
    def __init__(self, models: LoadedModels, engines: Iterable[str], batch_seconds: float) -> None:
        self._models = models
        self._batch_seconds = batch_seconds
        self._characters_per_second = dict.fromkeys(engines, 0.0)
        self._max_segments = {
            name: models.entry(name).batch_size for name in self._characters_per_second
        }
        self._good_batches: Counter[str] = Counter()

    def limits(self) -> dict[str, BatchLimit]:
        return {name: self._limit(name) for name in self._max_segments}

    def _limit(self, name: str) -> BatchLimit:
        """Return what this worker, at its last speed, can generate in one batch's time."""
        entry = self._models.entry(name)
        if self._models.is_cold(name):
            return BatchLimit(1, 0)  # Little should wait while it is loaded.
        if entry.speaks_in_parallel and type_of(self._models.device) != "cpu":
            size, mixes_voices = self._max_segments[name], entry.batches_across_voices
            return BatchLimit(size, math.inf, is_parallel=True, mixes_voices=mixes_voices)
        characters = self._characters_per_second[name] * self._batch_seconds
        return BatchLimit(self._max_segments[name], characters)

    def speak(
        self,
        name: str,
        speak: Callable[[Sequence[Utterance]], Iterator[Outcome]],
        utterances: Sequence[Utterance],
    ) -> Iterator[Outcome]:
        """Generate the utterances. After running out of memory, go on with half as many at once."""
        started, done = time.monotonic(), 0
        while part := utterances[done : done + self._max_segments[name]]:
            try:
                for _, outcome in zip(part, speak(part), strict=True):
                    done += 1
                    yield outcome
                continue
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
            # Only here is the error gone, and with it the tensors that its traceback held.
            self._halve(name, len(part))
        characters = sum(len(utterance.text) for utterance in utterances)
        self._characters_per_second[name] = characters / (time.monotonic() - started)
        self._good_batches[name] += 1
        if self._good_batches[name] % BATCHES_BEFORE_GROWING == 0:
            self._max_segments[name] = min(
                2 * self._max_segments[name], self._models.entry(name).batch_size
            )

    def _halve(self, name: str, size: int) -> None:
        device = self._models.device
        if not self._models.make_room(name) and size == 1:
            raise FailedTakeError(
                f"Model {name} ran out of memory on {device} with this text alone. "
                "Free some of that device's memory or use a shorter clip, then retry the job."
            )
        self._max_segments[name], self._good_batches[name] = max(1, size // 2), 0
        log.warning(
            "Out of memory on %s: %s now takes %d at once.", device, name, self._max_segments[name]
        )
