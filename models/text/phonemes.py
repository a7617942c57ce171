"""The only module that imports piper-tts, which is GPL and has espeak-ng built in."""

import re
import threading
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_ASSETS_CACHE
from piper import PiperConfig, PiperVoice

from models.errors import ModelUnavailableError

# Digits and symbols can make a short text long, and memory grows with length.
MAX_PHONEMES = 450

# espeak-ng keeps its language in the process, not in an object.
_LOCK = threading.Lock()


class PiperPhonemiser:
    def __init__(self, voice_config: dict[str, Any]) -> None:
        self.config = PiperConfig.from_dict(voice_config)
        assets = Path(HF_ASSETS_CACHE) / "piper"
        self._voice = PiperVoice(session=None, config=self.config, download_dir=assets)
        try:
            self._phonemes("a")
        except ImportError as error:
            raise ModelUnavailableError(
                f"This voice's language needs the package {error.name}, which is missing. "
                "Install the piper-tts extra for that language."
            ) from error

    def id_runs(self, text: str) -> list[list[int]]:
        """The model's inputs for this text: one, or several if it is long. None if it is mute."""
        phonemes = self._phonemes(text)
        if not any(character.isalpha() for phoneme in phonemes for character in phoneme):
            return []
        runs = []
        while len(phonemes) > MAX_PHONEMES:
            cut = next((i for i in range(MAX_PHONEMES, 0, -1) if phonemes[i] == " "), MAX_PHONEMES)
            runs.append(phonemes[:cut])
            phonemes = phonemes[cut:]
        return [self._voice.phonemes_to_ids(run) for run in (*runs, phonemes)]

    def _phonemes(self, text: str) -> list[str]:
        # Piper would take what stands between double brackets for phonemes.
        text = re.sub(r"\[(?=\[)", "[ ", text)
        with _LOCK:
            sentences = self._voice.phonemize(text)
        return [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]
