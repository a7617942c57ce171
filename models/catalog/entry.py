"""An entry tells the API an engine's voices and limits, without loading its weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from pydantic import BaseModel

from configs.devices import DEVICE_TYPES
from configs.settings import EngineSettings, Section
from models.extras import are_installed, how_to_add
from models.hub import Report
from models.text.languages import family
from models.utterance import Manner, Seeding
from rhapsode_schema.options import DeviceType
from rhapsode_schema.text import as_code

OptionsT = TypeVar("OptionsT", bound=BaseModel)


@dataclass(frozen=True)
class Voice:
    name: str
    fingerprint: str  # It changes whenever the voice would sound different.
    language: str | None = None  # None means whichever language is asked for.
    characters_per_second: float | None = None  # A clone has the pace of its reference.

    def speaks(self, language: str) -> bool:
        return self.language is None or family(self.language) == family(language)


@dataclass(frozen=True)
class Cloning:
    """Says what an engine needs of a reference clip."""

    sample_rate: int
    hop: int  # The clip is cut to a whole number of these samples.
    min_seconds: float
    max_seconds: float
    encoder_revision: str  # Change it when the same clip would give other tokens.
    languages: tuple[str, ...] | None = None  # A clone can speak these. None means any.
    params: tuple[str, ...] = ()  # These `Params` shape the tokens, and not each take.
    is_slow: bool = False  # Encoding a clip takes minutes.
    # These two vary by request, and change nothing in how a clip is prepared. Where no transcript
    # is needed, one is used only if the user supplied it. A field of the request may bar any.
    needs_transcript: bool = field(default=True, compare=False)
    transcript_barred_by: str | None = field(default=None, compare=False)
    # A clip gets a warning if it is shorter, or if its speech is nearer to its background noise.
    advised_seconds: float = 0
    advised_range_db: float = 0
    # The engine still speaks the tokens of these encoder revisions as it did. The newest is first.
    earlier_revisions: tuple[str, ...] = ()


@dataclass(frozen=True)
class About:
    """Describes an engine for people who are choosing one."""

    modes: tuple[str, ...]
    languages: tuple[str, ...] | None  # None means that any code is taken.
    sample_rate: int | None  # None means that each voice has its own.
    licence: str  # This is the licence of the weights.
    commercial_use: bool | None  # None means unconfirmed, or that it depends on the voice.
    run_with_real_weights: tuple[DeviceType, ...] = ()


class Entry(ABC, Generic[OptionsT]):
    """Those attributes that are not class variables may depend on the settings."""

    engine: str
    """This names the engine's class, as module:Class. Only workers import it."""
    revision: str
    """Change it when the engine's code changes the sound."""
    max_characters: ClassVar[int]
    """The engine is never given a longer text at once."""
    devices: ClassVar[tuple[DeviceType, ...]] = DEVICE_TYPES
    needs: tuple[str, ...] = ()
    """A worker without these modules does not serve this engine. An engine that names any is large:
    it is loaded at first use, and unloaded when idle."""
    extra: ClassVar[str] = "torch"
    """This extra installs them."""
    about: ClassVar[About | None] = None
    aliases: tuple[str, ...] = ()
    """A request may also call the engine by these names."""
    memory_mb: int = 0
    """A large model takes this much. It is loaded when its worker starts, even on a CPU."""
    prepares_voices: ClassVar[bool] = False
    """A voice's first load keeps a copy that loads faster, so `pull` loads each on the CPU."""
    speaks_in_parallel: bool = False
    """Off the CPU, a whole batch takes about as long as its longest text."""
    batches_across_voices: ClassVar[bool] = False
    """Off the CPU, a batch may mix stock voices. The engine is asked to `load` each of them first,
    and finds an utterance's voice by its manner's `voice_fingerprint`."""
    overlaps_batches: bool = False
    """Off the CPU, two threads may use the engine at once, in the same voice or in stock voices
    that it batches together. One then keeps the device busy while the other stores its takes."""
    repeats_in_batch: bool = True
    """A text's samples are the same whatever else is in its batch."""
    invents_voices: ClassVar[bool] = False
    """Given no clip, it may make up a new person for each text."""
    can_lose_its_place: ClassVar[bool] = False
    """It may skip, repeat or invent words, so its takes are proof-listened unasked."""
    podcast_characters: ClassVar[int] = 0
    """Given the parameter `podcast`, it takes this much of a dialogue at once."""
    cloning: Cloning | None = None
    follows_instructions: ClassVar[bool] = False
    takes_phonemes: ClassVar[bool] = False
    """Its texts may hold IPA, in the form of `models.text.marks`."""
    tags: ClassVar[str | None] = None
    """This regular expression matches its own markup, such as `[sigh]`, which is left as it is."""
    Options: ClassVar[type[BaseModel]] = Section
    """This model validates `options` in the settings."""
    Params: ClassVar[type[BaseModel]] = Section
    """This model validates `extra_params` in a request."""

    def __init__(self, name: str, settings: EngineSettings, options: OptionsT) -> None:
        self.name = name
        self.settings = settings
        self.options = options

    @property
    def is_installed(self) -> bool:
        return are_installed(self.needs)

    @property
    def can_clone(self) -> bool:
        """Tell whether this installation has what cloning needs. Another machine's may."""
        return self.cloning is not None and self.is_installed

    def runs_on(self, device_type: str) -> bool:
        """Tell whether a worker of this installation serves the engine on that device type."""
        return device_type in self.settings.devices and self.is_installed

    @property
    def how_to_install(self) -> str:
        return how_to_add(self.extra)

    def on(self, device_type: str) -> Self:
        """Return the entry with the settings' overrides for that device type."""
        platforms = self.settings.platforms.items()
        platform = next((each for name, each in platforms if name == device_type), None)
        if platform is None:
            return self
        options = self.settings.options | platform.options
        changes = {"batch_size": platform.batch_size or self.settings.batch_size}
        settings = self.settings.model_copy(update=changes | {"options": options, "platforms": {}})
        return type(self)(self.name, settings, cast(OptionsT, self.Options.model_validate(options)))

    @property
    def batch_size(self) -> int:
        return self.settings.batch_size

    @property
    @abstractmethod
    def default_voice(self) -> str: ...

    def default_voice_for(self, language: str | None) -> str:
        """Return the voice that the settings give this language, unless the default suits it."""
        voices = {_code(code): voice for code, voice in self.settings.language_voices.items()}
        code = _code(language or "")
        chosen = voices.get(code) or voices.get(family(code))
        default = self.find_voice(self.default_voice) if chosen else None
        if default and default.speaks(code):
            is_other_region = "-" in code and code != _code(default.language or code)
            chosen = voices.get(code) if is_other_region else None
        return chosen or self.default_voice

    @abstractmethod
    def find_voice(self, name: str) -> Voice | None:
        """Return None if the voice is not this engine's."""

    def stock_voices(self) -> list[Voice]:
        return [voice for voice in [self.find_voice(self.default_voice)] if voice]

    def pull(self, voices: Sequence[str], report: Report) -> None:
        """Download all that it needs to work offline, with these voices besides its default."""

    def seeding(self, *, has_seed: bool) -> Seeding:
        """An engine in this process mixes the text into its noise by itself."""
        return "as_given"

    def advise(self, unknown_voice: str) -> str:
        return f"Try {self.default_voice}."

    def espeak_voice(
        self, voice: str, language: str | None, *, exactly: bool = False
    ) -> str | None:
        """Return the voice of espeak-ng that turns its text into phonemes, if one does.

        Nothing may be downloaded, and the accent may be a guess, unless `exactly` is set.
        """
        return None

    def read_language(self, language: str | None) -> str | None:
        """Return a language code, however the engine's users write the language."""
        return language

    def cloning_for(self, instructions: str | None, params: dict[str, Any]) -> Cloning | None:
        """Return `cloning` as it applies to this request."""
        return self.cloning

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        """Return, by field, why the engine cannot honour a request. `voice` is None for a clone."""
        return {}

    def invents(self, voice: str, manner: Manner) -> bool:
        """Return `invents_voices` as it applies to this request."""
        return self.invents_voices


@dataclass(frozen=True)
class Clone:
    """Stands for a recording to speak like. What voice it makes depends on the engine and on those
    of `Cloning.params` that the request gives, where None stands for a parameter's default."""

    engine: str | None  # The recording was uploaded for this engine.
    voice_for: Callable[[Entry[Any], Cloning, dict[str, Any]], Voice]


def _code(language: str) -> str:
    return as_code(language).replace("_", "-").lower()


def similar_names(name: str, names: Iterable[str], least_percent: int = 60) -> list[str]:
    """Return up to three names that may have been meant. A book can ask this for every row."""
    from rapidfuzz import fuzz, process

    found = process.extract(
        name[:100], list(names), scorer=fuzz.ratio, limit=3, score_cutoff=least_percent
    )
    return [each for each, _score, _index in found]
