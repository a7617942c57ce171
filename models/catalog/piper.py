import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from pydantic import Field

from configs.settings import ExistingFolder, Section
from models.catalog.entry import About, Entry, Voice, similar_names
from models.catalog.piper_voices import PiperModel, PiperVoices
from models.errors import ModelUnavailableError, RefusedError
from models.hub import Report, quietly
from models.text.languages import espeak_voice_for

LISTED_SPEAKERS = 8


class PiperOptions(Section, frozen=True):
    default_voice: str
    repository: str
    voices_dir: ExistingFolder | None
    loaded_voices: int = Field(ge=1)
    tuned: bool = True


class PiperParams(Section, frozen=True):
    noise_scale: float | None = Field(default=None, ge=0, le=2)
    noise_w_scale: float | None = Field(default=None, ge=0, le=2)


class PiperEntry(Entry[PiperOptions]):
    """A voice is MODEL, or MODEL:SPEAKER with the speaker's name or number."""

    engine = "models.engines.piper:PiperEngine"
    revision = "2"
    # This is about 16 seconds of speech. Memory grows with length, and a batch holds at least one.
    max_characters = 300
    devices = ("cpu",)
    takes_phonemes = True
    prepares_voices = True
    about = About(
        modes=("presets",),
        languages=None,
        sample_rate=None,
        licence="By voice: see its model card",
        commercial_use=None,
        run_with_real_weights=("cpu",),
    )
    Options = PiperOptions
    Params = PiperParams

    @property
    def default_voice(self) -> str:
        return self.options.default_voice

    @cached_property
    def voices(self) -> PiperVoices:
        return PiperVoices(self.options.repository, self.options.voices_dir)

    def find_voice(self, name: str) -> Voice | None:
        model_name, speaker = split_voice(name)
        model = self.voices.find(model_name)
        if model is None:
            return None
        if model.speaker_count == 1 and speaker is None:
            return Voice(model.name, model.fingerprint, model.language)
        number = _speaker_number(model, speaker)
        return Voice(f"{model.name}:#{number}", f"{model.fingerprint}:{number}", model.language)

    def espeak_voice(
        self, voice: str, language: str | None, *, exactly: bool = False
    ) -> str | None:
        model = self.voices.find(split_voice(voice)[0])
        if model is None or not (exactly or model.commit is None):
            return espeak_voice_for(language or "en")
        config = json.loads(self.voices.fetch(model, model.config, quietly).read_bytes())
        is_espeak = (
            config.get("phoneme_type", "espeak").removeprefix("PhonemeType.").lower() == "espeak"
        )
        return str(config["espeak"]["voice"]) if is_espeak else None

    def stock_voices(self) -> list[Voice]:
        with suppress(ModelUnavailableError):  # Offline, what is known is still worth listing.
            self.voices.find(self.default_voice)
        return [Voice(m.name, m.fingerprint, m.language) for m in self.voices.known()]

    def pull(self, voices: Sequence[str], report: Report) -> None:
        for name in (self.default_voice, *voices):
            if model := self.voices.find(split_voice(name)[0]):
                self.voices.fetch(model, model.config, report)
                self.voices.fetch(model, model.weights, report)

    def advise(self, unknown_voice: str) -> str:
        names = [model.name for model in self.voices.known()]
        speaker = f"-{unknown_voice.lower()}-"
        close = [name for name in names if speaker in name.lower()]
        close = close or similar_names(unknown_voice, names)
        guess = f"Did you mean {' or '.join(close)}? " if close else ""
        return (
            f"{guess}Piper's voices are named like {self.default_voice}, and listed at "
            f"https://huggingface.co/{self.options.repository}."
        )


def split_voice(name: str) -> tuple[str, str | None]:
    model, _, speaker = name.partition(":")
    return model, speaker or None


def _speaker_number(model: PiperModel, speaker: str | None) -> int:
    if model.speaker_count == 1:
        raise RefusedError(voice=f"Voice {model.name} has one speaker. Leave out ':{speaker}'.")
    if speaker is None:
        return 0
    # Some voices have numbers for names, so a position is marked with '#'.
    numbers = {f"#{number}": number for number in range(model.speaker_count)}
    numbers |= {name.lower(): number for name, number in model.speakers.items()}
    if speaker.lower() not in numbers:
        names = ", ".join(list(model.speakers)[:LISTED_SPEAKERS])
        raise RefusedError(
            voice=f"Voice {model.name} has no speaker {speaker!r}. Use a name (such as {names}) "
            f"or a position from #0 to #{model.speaker_count - 1}."
        )
    return numbers[speaker.lower()]
