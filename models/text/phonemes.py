"""The only module that imports piper-tts, which is GPL and has espeak-ng built in."""

import re
import threading
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_ASSETS_CACHE
from piper import PhonemeType, PiperConfig, PiperVoice, espeakbridge
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from models.errors import ModelUnavailableError, UnspeakableError
from models.text.inline_ipa import MARK
from models.text.splicing import with_marks

# Digits and symbols can make a short text long, and memory grows with length.
MAX_PHONEMES = 450

# Piper's voices know neither mark, and would run on. One that opens the text needs no pause.
_PAUSE = re.compile(r"(?<=\S) ?[…—](?:(?P<last>[^\w?!]*$)|(?![,.;:!?]) ?)")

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
        """The model's inputs for this text: one, or several if it is long. Empty if it is mute."""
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
            return with_marks(text, self._spelt, self.config.espeak_voice)
        if MARK.search(text):
            raise UnspeakableError("This voice takes no IPA. Give the word a respelling.")
        return self._spelt(text)

    def _spelt(self, text: str) -> list[str]:
        with _LOCK:
            sentences = self._voice.phonemize(_without_double_brackets(text))
        return [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]


def ipa_clauses(text: str, espeak_voice: str) -> list[tuple[str, str]]:
    """Each clause in IPA, with the mark that ends it if espeak-ng knows that mark."""
    with _LOCK:
        _start_espeak()
        espeakbridge.set_voice(espeak_voice)
        clauses = espeakbridge.get_phonemes(_without_double_brackets(text))
    # A foreign word comes between the names of languages, in parentheses.
    return [(re.sub(r"\([^)]*\)", "", ipa).strip(), mark) for ipa, mark, _ in clauses]


@cache
def _start_espeak() -> None:
    espeakbridge.initialize(str(ESPEAK_DATA_DIR))


def _without_double_brackets(text: str) -> str:
    """What stands between them would be taken for phonemes."""
    return re.sub(r"\[(?=\[)", "[ ", text)
