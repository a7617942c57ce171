from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import soxr
import torch
import whisper

from models.asr.batch_transcription import RATE, transcribe_batch
from models.asr.checkpoint import PROOFING_MODEL, Checkpoint, Heads
from models.asr.network import WIDEST_WITH_SHORT_WINDOW, Network
from models.asr.quantisation import FloatLinear, fastest_linear
from models.asr.transcription import Transcription
from models.asr.weights import load_whisper
from models.audio.levels import step_levels
from models.audio.samples import Audio, Samples
from models.devices import is_out_of_memory, torch_name
from models.errors import ModelUnavailableError
from models.hub import Report, quietly
from models.text.languages import family

# Whisper writes something for any sound. Each of these marks an invention.
MAX_NO_SPEECH_PROBABILITY = 0.6
MIN_MEAN_LOG_PROBABILITY = -1.0
MAX_COMPRESSION_RATIO = 2.4  # It is repeating itself.
MIN_BYTES_PER_SECOND = 3  # Slow speech has about eight, in any script.

# A longer take is cut at its quietest moment between these two times.
CUT_FROM_SECONDS, CUT_BY_SECONDS = 18, 28
PAUSE_SAMPLES = RATE // 10
CLIPS_AT_ONCE, CLIPS_AT_ONCE_ON_ACCELERATOR = 16, 64
# Other models attend to other moments. For example, whisper-tiny is a word late.
ALIGNMENT_MEASURED_FOR = (PROOFING_MODEL,)
_WHISPERS_CODES = {"nb": "no", "cmn": "zh", "fil": "tl", "jv": "jw"}


@dataclass(frozen=True)
class ClipTranscript:
    text: str
    language: str


class Transcriber:
    """Holds a loaded Whisper. Dropping it frees its memory."""

    def __init__(
        self, checkpoint: Checkpoint, device: str, report: Report, linear: FloatLinear | None = None
    ) -> None:
        self._checkpoint, self._linear = checkpoint, linear
        config, weights = checkpoint.config(report), checkpoint.weights(report)
        report(f"Loading {checkpoint.name}", None)
        try:
            self._model = load_whisper(config, weights, torch.device(torch_name(device)))
        except Exception as error:  # torch and safetensors raise many kinds.
            raise ModelUnavailableError(
                f"{checkpoint.name} did not load on {device} ({error!r}). Check asr.model and "
                f"asr.device. If {weights} is damaged, delete it and retry."
            ) from error
        # A wide model's clips take ten times the memory, and fewer of them fill a device.
        is_narrow = self._model.dims.n_audio_state <= WIDEST_WITH_SHORT_WINDOW
        is_large = is_narrow and self._model.device.type != "cpu"
        self.batch_size = CLIPS_AT_ONCE_ON_ACCELERATOR if is_large else CLIPS_AT_ONCE

    def knows(self, language: str | None) -> bool:
        model = self._model
        known = islice(whisper.tokenizer.LANGUAGES, model.num_languages)
        return _code(language) in (None, *(known if model.is_multilingual else ["en"]))

    def transcribe_and_align(
        self,
        takes: Sequence[tuple[Audio, str]],
        language: str | None,
        on_step: Callable[[], None] = lambda: None,
    ) -> list[Transcription]:
        """Transcribe takes of any length, and align each with its expected text."""
        cut = [list(_clips(soxr.resample(a.samples, a.sample_rate, RATE))) for a, _ in takes]
        clips = [
            (clip, text if len(take) == 1 else "")
            for take, (_, text) in zip(cut, takes, strict=True)
            for clip in take
        ]
        heard: list[Transcription] = []
        while batch := clips[len(heard) : len(heard) + self.batch_size]:
            try:
                heard += transcribe_batch(
                    self._network, self._heads, batch, _code(language), on_step
                )
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.batch_size = len(batch) // 2
        if self._checkpoint.name not in ALIGNMENT_MEASURED_FOR:
            heard = [replace(each, stray_seconds=None) for each in heard]
        in_order = iter(heard)
        parts = [list(islice(in_order, len(take))) for take in cut]
        return [replace(each[0], text=" ".join(p.text for p in each).strip()) for each in parts]

    @cached_property
    def _network(self) -> Network:
        return Network(self._model, self._linear or fastest_linear(self._model.device))

    @cached_property
    def _heads(self) -> Heads:
        return self._checkpoint.alignment_heads(quietly)

    def transcribe(self, audio: Audio) -> ClipTranscript | None:
        """Transcribe up to 30 seconds, in any language. Return None if it is not speech."""
        model = self._model
        samples = soxr.resample(audio.samples, audio.sample_rate, whisper.audio.SAMPLE_RATE)
        mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(samples), model.dims.n_mels)
        options = whisper.DecodingOptions(
            language=None if model.is_multilingual else "en",
            without_timestamps=True,
            fp16=model.device.type != "cpu",
        )
        result = whisper.decode(model, mel.to(model.device), options)
        seconds = len(audio.samples) / audio.sample_rate
        letters = "".join(filter(str.isalnum, result.text))
        is_invented = (
            result.no_speech_prob > MAX_NO_SPEECH_PROBABILITY
            or result.avg_logprob < MIN_MEAN_LOG_PROBABILITY
            or result.compression_ratio > MAX_COMPRESSION_RATIO
            or len(letters.encode()) < MIN_BYTES_PER_SECOND * seconds
        )
        return None if is_invented else ClipTranscript(result.text, result.language)


def _code(language: str | None) -> str | None:
    return language and _WHISPERS_CODES.get(family(language), family(language))


def _clips(samples: Samples) -> Iterator[Samples]:
    first, last = CUT_FROM_SECONDS * RATE, CUT_BY_SECONDS * RATE
    while len(samples) > last:
        quietest = int(step_levels(samples[first:last], PAUSE_SAMPLES).argmin())
        cut = first + quietest * PAUSE_SAMPLES + PAUSE_SAMPLES // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples
