import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat

from configs.errors import SetupError
from configs.settings import EngineSettings, HttpUrl, Section
from models.catalog.entry import About, Entry, Voice
from models.hub import Report, whole_model
from models.text.languages import family
from models.utterance import Manner, Seeding, Utterance
from rhapsode_schema.options import DeviceType

AUTOMATIC_VOICE = "default"
MAX_INSTRUCTION_CHARACTERS = 500
LANGUAGE_NAMES = {
    "zh": "Chinese",
    "en": "English",
    "ja": "Japanese",
    "ko": "Korean",
    "de": "German",
    "fr": "French",
    "ru": "Russian",
    "pt": "Portuguese",
    "es": "Spanish",
    "it": "Italian",
}
_CONTROL_TOKEN = re.compile(r"<\|+([^>]*?)\|+>")
_LANGUAGE_CODE = re.compile("[a-z]{2,3}")


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _folder_or_name(name: str) -> str:
    folder = Path(name).expanduser()
    return str(folder.absolute()) if folder.is_absolute() or folder.is_dir() else name


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_switch)]
Count = Annotated[int, BeforeValidator(_not_a_switch)]


class FamilyOptions(Section, frozen=True):
    model: str
    revision: str = "main"
    api_key: Annotated[str, Field(pattern="^[!-~]+$")] | None = None
    timeout_seconds: PositiveFloat = 120


class RemoteOptions(FamilyOptions, frozen=True):
    servers: tuple[HttpUrl, ...] = ()


class InProcessOptions(RemoteOptions, frozen=True):
    model: Annotated[str, AfterValidator(_folder_or_name)]
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"


class CappedParams(Section, frozen=True):
    max_new_tokens: Count | None = Field(default=None, ge=1, le=4096)


class SamplerParams(CappedParams, frozen=True):
    temperature: Number | None = Field(default=None, ge=0, le=2)
    top_p: Number | None = Field(default=None, gt=0, le=1)
    top_k: Count | None = Field(default=None, ge=1, le=10_000)


@dataclass(frozen=True)
class SentClip:
    """Holds a reference in the form that a server takes."""

    uri: str
    transcript: str


OptionsT = TypeVar("OptionsT", bound=FamilyOptions)


class Family(Entry[OptionsT]):
    """With `devices: [remote]` it is reached over HTTP, and otherwise through `engine`."""

    about: ClassVar[About]
    devices: ClassVar[tuple[DeviceType, ...]] = ("remote",)
    invents_voices = True
    can_lose_its_place = True
    revision = "1"
    max_characters = 300
    streams: ClassVar[bool] = True
    token_cap: ClassVar[int | None] = None
    """Its server stops here by default, finished or not."""
    presets: ClassVar[tuple[str, ...]] = ()
    top_level_params: ClassVar[tuple[str, ...]] = ("max_new_tokens",)
    """Its server wants these `Params` beside `extra_params`, and not within."""

    def __init__(self, name: str, settings: EngineSettings, options: OptionsT) -> None:
        super().__init__(name, settings, options)
        self.is_remote = "remote" in settings.devices
        self._check_servers()
        self.aliases = (options.model, *self.servers)
        self.revision = f"{self.revision} ({options.model} at {options.revision})"
        if self.is_remote:
            self.revision += " by HTTP"
            self.engine = "models.engines.remote.engine:RemoteEngine"
            self.needs, self.memory_mb = (), 0
            self.speaks_in_parallel, self.repeats_in_batch = True, False
        if self.cloning:
            self.cloning = replace(self.cloning, encoder_revision=self.revision)

    def _check_servers(self) -> None:
        place = f"engines.{self.name}"
        if self.is_remote and len(set(self.settings.devices)) > 1:
            raise SetupError(
                f"{place}.devices: its server and its package take different requests, so one "
                "name cannot mean both. Keep either remote or the others."
            )
        if self.is_remote and not self.servers:
            raise SetupError(
                f"{place}.options.servers: name a server, as in configs/examples. "
                "Or switch the engine off with devices: []."
            )
        if self.servers and not self.is_remote:
            raise SetupError(f"{place}.options.servers: to use them, set devices to [remote].")

    @property
    def servers(self) -> Mapping[str, Sequence[str]]:
        """Return the servers' URLs, by the model that they serve."""
        urls = self.options.servers if isinstance(self.options, RemoteOptions) else ()
        return {self.options.model: urls} if urls else {}

    @property
    def batch_size(self) -> int:
        """The setting is for one server."""
        return self.settings.batch_size * max(map(len, self.servers.values()), default=1)

    @property
    def default_voice(self) -> str:
        return AUTOMATIC_VOICE

    def find_voice(self, name: str) -> Voice | None:
        name = name.lower()
        return Voice(name, name) if name in (AUTOMATIC_VOICE, *self.presets) else None

    def stock_voices(self) -> list[Voice]:
        return [Voice(name, name) for name in self.presets]

    def seeding(self, *, has_seed: bool) -> Seeding:
        """With one seed for all, every sentence of a book would get the same rhythm."""
        return "by_text" if self.is_remote else "as_given"

    def advise(self, unknown_voice: str) -> str:
        if self.presets:
            return f"Model {self.name} has: {', '.join(self.presets)}."
        return f"Model {self.name} has no preset voices. Leave the voice out, or add one of yours."

    def pull(self, voices: Sequence[str], report: Report) -> None:
        if not self.is_remote:
            self.folder(report)

    def folder(self, report: Report) -> Path:
        return whole_model(self.options.model, self.options.revision, report)

    def read_language(self, language: str | None) -> str | None:
        codes = {name.lower(): code for code, name in LANGUAGE_NAMES.items()} | {"auto": None}
        return language and codes.get(language.lower(), language)

    def speaks(self, code: str) -> bool:
        known = self.about.languages
        return code in known if known else bool(_LANGUAGE_CODE.fullmatch(code))

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        reasons = {}
        if manner.language and not self.speaks(family(manner.language)):
            known = self.about.languages or ()
            some = ", ".join(known) if 0 < len(known) <= 30 else "a code such as en or pt-BR"
            reasons["language"] = (
                f"Model {self.name} does not speak {manner.language!r}. Use {some}."
            )
        if (length := len(manner.instructions or "")) > MAX_INSTRUCTION_CHARACTERS:
            reasons["instructions"] = (
                f"The instructions have {length} characters. "
                f"Keep them to {MAX_INSTRUCTION_CHARACTERS}."
            )
        return reasons

    def as_words(self, text: str) -> str:
        """Escape control tokens such as `<|this|>`, which the tokenizer obeys, except `tags`."""

        def escape(token: re.Match[str]) -> str:
            is_tag = self.tags and re.fullmatch(self.tags, token[0])
            return token[0] if is_tag else f" {re.sub('[<|]', ' ', token[1])} "

        return " ".join(_CONTROL_TOKEN.sub(escape, text).split())

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        """Build a request of only the fields that take effect. A field that is None is not sent."""
        manner = utterance.manner
        params = dict(manner.extra_params)
        top_level = {name: params.pop(name, None) for name in self.top_level_params}
        return top_level | {
            "model": self.options.model,
            "input": self.as_words(utterance.text),
            "seed": utterance.server_seed,
            "speed": None if manner.speed == 1 else manner.speed,
            "ref_audio": clips[0].uri if clips else None,
            "ref_text": (self.as_words(clips[0].transcript) or None) if clips else None,
            "extra_params": params or None,
        }
