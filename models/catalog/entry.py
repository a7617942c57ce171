"""The part of an engine that the API needs: its voices and limits, without its weights."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel

from configs.devices import DEVICE_TYPES, DeviceType
from configs.settings import EngineSettings, Section

OptionsT = TypeVar("OptionsT", bound=BaseModel)


@dataclass(frozen=True)
class Voice:
    name: str
    fingerprint: str  # Changes whenever the voice would sound different.
    language: str | None = None  # None if it speaks whichever language it is asked to.

    def speaks(self, language: str) -> bool:
        return self.language is None or _family(self.language) == _family(language)


class Entry(ABC, Generic[OptionsT]):
    engine: ClassVar[str]
    """The engine's class, as module:Class. Only workers import it."""
    revision: ClassVar[str]
    """Change it when the engine's code changes the sound."""
    max_characters: ClassVar[int]
    """The longest text that the engine is given at once."""
    devices: ClassVar[tuple[DeviceType, ...]] = DEVICE_TYPES
    follows_instructions: ClassVar[bool] = False
    Options: ClassVar[type[BaseModel]] = Section
    """What `options` in the settings may hold."""
    Params: ClassVar[type[BaseModel]] = Section
    """What `extra_params` in a request may hold."""

    def __init__(self, name: str, settings: EngineSettings, options: OptionsT) -> None:
        self.name = name
        self.settings = settings
        self.options = options

    @property
    @abstractmethod
    def default_voice(self) -> str: ...

    @abstractmethod
    def find_voice(self, name: str) -> Voice | None:
        """None if the voice is not this engine's."""

    def advise(self, unknown_voice: str) -> str:
        return f"Try {self.default_voice}."


def _family(language: str) -> str:
    return language.replace("_", "-").partition("-")[0].lower()
