"""Turns text into a Piper voice's phoneme ids, with piper-tts, which is GPL."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_ASSETS_CACHE
from piper import PhonemeType, PiperConfig, PiperVoice

from models.errors import ModelUnavailableError, UnspeakableError
from models.text.espeak import espeak_in_use, phonemise_with_ipa, without_double_brackets
from models.text.inline_ipa import INLINE_IPA

# Digits and symbols can make a short text long, and memory grows with length.
MAX_PHONEMES = 450

# Piper's voices know neither mark, and would run on. One that opens the text needs no pause.
_PAUSE = re.compile(r"(?<=\S) ?[…—](?:(?P<last>[^\w?!]*$)|(?![,.;:!?]) ?)")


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
        """Return the model's inputs: one, several for a long text, or none if it has no sounds."""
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
        if self.config.phoneme_type == PhonemeType.ESPEAK:
            text = _PAUSE.sub(lambda pause: ", " if pause["last"] is None else ".", text)
            return phonemise_with_ipa(text, self._phonemise, self.config.espeak_voice)
        if INLINE_IPA.search(text):
            raise UnspeakableError("This voice takes no IPA. Give the word a respelling.")
        return self._phonemise(text)

    def _phonemise(self, text: str) -> list[str]:
        with espeak_in_use():
            sentences = self._voice.phonemize(without_double_brackets(text))
        return [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]
