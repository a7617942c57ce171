"""The part of an engine that the API needs: its voices and limits, without its weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from configs.devices import DEVICE_TYPES, DeviceType
from configs.settings import EngineSettings, Section
from models.hub import Report
from models.installation import are_installed

OptionsT = TypeVar("OptionsT", bound=BaseModel)


@dataclass(frozen=True)
class Voice:
    name: str
    fingerprint: str  # Changes whenever the voice would sound different.
    language: str | None = None  # None if it speaks whichever language it is asked to.
    characters_per_second: float | None = None  # For a clone, the pace of its reference.

    def speaks(self, language: str) -> bool:
        return self.language is None or family(self.language) == family(language)


@dataclass(frozen=True)
class Cloning:
    """What an engine needs of a reference clip."""

    sample_rate: int
    hop: int  # The clip is cut to a whole number of these samples.
    min_seconds: float
    max_seconds: float
    encoder_revision: str  # Change it when the same clip would give other tokens.
    languages: tuple[str, ...] | None = None  # Those that a clone can speak. None is any.
    params: tuple[str, ...] = ()  # Those of `Params` that shape the tokens, and not each take.


class Entry(ABC, Generic[OptionsT]):
    engine: ClassVar[str]
    """The engine's class, as module:Class. Only workers import it."""
    revision: ClassVar[str]
    """Change it when the engine's code changes the sound."""
    max_characters: ClassVar[int]
    """The longest text that the engine is given at once."""
    devices: ClassVar[tuple[DeviceType, ...]] = DEVICE_TYPES
    needs: ClassVar[tuple[str, ...]] = ()
    """Modules that the base install lacks. A worker without them does not serve this engine."""
    cloning: ClassVar[Cloning | None] = None
    follows_instructions: ClassVar[bool] = False
    takes_phonemes: ClassVar[bool] = False
    """Its texts may hold IPA, in the form of `models.text.marks`."""
    tags: ClassVar[str | None] = None
    """A regular expression for its own markup, such as `[sigh]`, which reaches it untouched."""
    Options: ClassVar[type[BaseModel]] = Section
    """What `options` in the settings may hold."""
    Params: ClassVar[type[BaseModel]] = Section
    """What `extra_params` in a request may hold."""

    def __init__(self, name: str, settings: EngineSettings, options: OptionsT) -> None:
        self.name = name
        self.settings = settings
        self.options = options

    @property
    def is_installed(self) -> bool:
        return are_installed(self.needs)

    @property
    @abstractmethod
    def default_voice(self) -> str: ...

    @abstractmethod
    def find_voice(self, name: str) -> Voice | None:
        """None if the voice is not this engine's."""

    def stock_voices(self) -> list[Voice]:
        """The engine's own voices, for listing."""
        return [voice for voice in [self.find_voice(self.default_voice)] if voice]

    def pull(self, voices: Sequence[str], report: Report) -> None:
        """Download all that it needs to work offline, with these voices besides its default."""

    def advise(self, unknown_voice: str) -> str:
        return f"Try {self.default_voice}."


@dataclass(frozen=True)
class Clone:
    """A recording to speak like. What voice it makes depends on the engine and on those of
    `Cloning.params` that the request gives, where None stands for a parameter's default."""

    engine: str | None  # The one that it was uploaded for.
    voice_for: Callable[[Entry[Any], Cloning, dict[str, Any]], Voice]


def family(language: str) -> str:
    """`pt` for `pt-BR` or `pt_PT`."""
    return language.replace("_", "-").partition("-")[0].lower()
