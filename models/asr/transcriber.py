from dataclasses import dataclass

import soxr
import torch
import whisper

from models.asr.checkpoint import Checkpoint
from models.asr.weights import load_whisper
from models.audio.samples import Audio
from models.devices import torch_name
from models.errors import ModelUnavailableError
from models.hub import Report

# Whisper writes something for any sound. Each of these marks an invention.
MAX_NO_SPEECH_PROBABILITY = 0.6
MIN_MEAN_LOG_PROBABILITY = -1.0
MAX_COMPRESSION_RATIO = 2.4  # It is repeating itself.
MIN_BYTES_PER_SECOND = 3  # Slow speech has about eight, in any script.


@dataclass(frozen=True)
class Heard:
    text: str
    language: str


class Transcriber:
    """A loaded Whisper. Dropping it frees its memory."""

    def __init__(self, checkpoint: Checkpoint, device: str, report: Report) -> None:
        config, weights = checkpoint.config(report), checkpoint.weights(report)
        report(f"Loading {checkpoint.name}", None)
        try:
            self._model = load_whisper(config, weights, torch.device(torch_name(device)))
        except Exception as error:  # torch and safetensors raise many kinds.
            raise ModelUnavailableError(
                f"{checkpoint.name} did not load on {device} ({error!r}). Check asr.model and "
                f"asr.device. If {weights} is damaged, delete it and retry."
            ) from error

    def hear(self, audio: Audio) -> Heard | None:
        """What is said in up to 30 seconds, in whatever language. None if it is not speech."""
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
        return None if is_invented else Heard(result.text, result.language)
