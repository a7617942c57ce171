"""The catalog knows what each configured engine can do, and validates every request."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from configs.settings import Settings
from models.catalog.entry import Clone, Cloning, Entry, Voice
from models.catalog.factory import make_entry
from models.errors import RefusedError
from models.text.languages import family
from models.utterance import DEFAULT_SEED, Manner
from rhapsode_schema.options import MAX_SEED, MAX_SPEED, MIN_SEED, MIN_SPEED


@dataclass(frozen=True)
class VoiceRequest:
    """Says how a user asks for text to be spoken. None leaves the choice to us."""

    model: str | None = None
    voice: str | Clone | None = None
    speed: float | None = None
    seed: int | None = None
    language: str | None = None
    instructions: str | None = None
    extra_params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ResolvedVoice:
    """Holds a voice request with every choice made."""

    entry: Entry[Any]
    voice: Voice
    manner: Manner
    is_clone: bool

    @property
    def language(self) -> str:
        return self.manner.language or self.voice.language or "en"


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self.entries = {
            name: make_entry(name, engine)
            for name, engine in settings.engines.items()
            if engine.devices
        }
        self._switched_off = set(settings.engines) - set(self.entries)
        self._aliases = {
            alias.lower(): entry
            for entry in reversed(self.entries.values())
            for alias in entry.aliases
        }
        self._default = self.entries[settings.default_model]

    def served_on(self, device_type: str) -> list[Entry[Any]]:
        """List the engines that a worker of this installation can run on that device type."""
        return [entry for entry in self.entries.values() if entry.runs_on(device_type)]

    def has_voice(self, name: str) -> bool:
        try:
            return any(entry.find_voice(name) for entry in self.entries.values())
        except RefusedError:
            return True  # The name is a malformed voice of some engine.

    def cast(self, request: VoiceRequest) -> ResolvedVoice:
        """Raises `RefusedError` naming every field that cannot be honoured."""
        reasons = {}
        if request.speed is not None and not MIN_SPEED <= request.speed <= MAX_SPEED:
            reasons["speed"] = (
                f"Speed {request.speed:g} is out of range. "
                f"Use {MIN_SPEED:g} to {MAX_SPEED:g}, where 1 is normal."
            )
        if request.seed is not None and not MIN_SEED <= request.seed <= MAX_SEED:
            reasons["seed"] = "The seed is too large. Use a whole number of at most 18 digits."
        try:
            resolved = self._cast_for_engine(request)
        except RefusedError as error:
            raise RefusedError(**error.reasons | reasons) from None
        if reasons:
            raise RefusedError(**reasons)
        return resolved

    def identify(self, model: str | None, voice: str | Clone | None) -> Entry[Any]:
        """Checks the two names, and the clip, but nothing that depends on the other fields."""
        if not isinstance(voice, Clone):
            return self.choose_voice(model, voice)[0]
        entry, cloning = self._choose_cloner(model or voice.engine)
        voice.voice_for(entry, replace(cloning, needs_transcript=False), {})
        return entry

    def _cast_for_engine(self, request: VoiceRequest) -> ResolvedVoice:
        wanted, given = request.voice, request.extra_params
        instructions = (request.instructions or "").strip() or None
        if isinstance(wanted, Clone):
            entry, cloning = self._choose_cloner(request.model or wanted.engine)
            params, language = _read_params(entry, given), entry.read_language(request.language)
            for_encoder = {name: params.pop(name, None) for name in cloning.params if name in given}
            cloning = entry.cloning_for(instructions, params) or cloning
            voice = wanted.voice_for(entry, cloning, for_encoder)
            reasons = _refuse_language(entry, cloning, language)
        else:
            entry, voice = self.choose_voice(request.model, wanted, request.language)
            params, language = _read_params(entry, given), entry.read_language(request.language)
            reasons = _refuse_cloning_params(entry, given)
        if language and not voice.speaks(language):
            reasons["language"] = (
                f"Voice {voice.name} speaks {voice.language}, not {language!r}. "
                "Choose a voice of that language, and give the language as a code such as 'de'."
            )
        if instructions and not entry.follows_instructions:
            reasons["instructions"] = (
                f"Model {entry.name} cannot follow instructions. Leave them out."
            )
        # We cannot keep other requests out of a server's batches.
        can_be_alone = not entry.repeats_in_batch and "remote" not in entry.settings.devices
        manner = Manner(
            engine_revision=entry.revision,
            voice_fingerprint=voice.fingerprint,
            speed=float(request.speed or 1),
            seed=DEFAULT_SEED if request.seed is None else request.seed,
            language=None if voice.language else language,
            instructions=instructions,
            extra_params=params,
            alone=can_be_alone and request.seed is not None,
            seeding=entry.seeding(has_seed=request.seed is not None),
        )
        is_clone = isinstance(wanted, Clone)
        if reasons := entry.refuse(None if is_clone else voice.name, manner) | reasons:
            raise RefusedError(**reasons)
        return ResolvedVoice(entry, voice, manner, is_clone)

    def find(self, model: str) -> Entry[Any] | None:
        """Look an engine up by its name or an alias, in any case."""
        return self.entries.get(model.lower()) or self._aliases.get(model.lower())

    def named(self, model: str) -> Entry[Any]:
        if entry := self.find(model):
            return entry
        served = ", ".join(self.entries)
        if model.lower() in self._switched_off:
            raise RefusedError(
                model=f"Model {model} is switched off. Use one of: {served}. Or give it "
                f"engines.{model.lower()}.devices in the settings: see docs/engines.md."
            )
        raise RefusedError(model=f"There is no model {model!r}. Use one of: {served}.")

    def _choose_cloner(self, model: str | None) -> tuple[Entry[Any], Cloning]:
        """With no model named, choose the default if it clones, or else the first that does."""
        for entry in [self.named(model)] if model else [self._default, *self.entries.values()]:
            if entry.cloning is not None:
                return entry, entry.cloning
        if cloners := [name for name, entry in self.entries.items() if entry.cloning]:
            raise RefusedError(model=f"Model {model} cannot clone. Use {' or '.join(cloners)}.")
        raise RefusedError(
            ref_audio="No model that is served can clone. Switch one on in `engines`."
        )

    def choose_voice(
        self, model: str | None, name: str | None, language: str | None = None
    ) -> tuple[Entry[Any], Voice]:
        if model is not None:
            candidates = [self.named(model)]
        elif name is None:
            candidates = [self._default]
        else:
            candidates = sorted(self.entries.values(), key=lambda entry: entry is not self._default)
        name = name or candidates[0].default_voice_for(language)
        for entry in candidates:
            if voice := entry.find_voice(name):
                return entry, voice
        among = f" for model {model}" if model else ""
        raise RefusedError(voice=f"There is no voice {name!r}{among}. {candidates[0].advise(name)}")


def _read_params(entry: Entry[Any], given: dict[str, Any]) -> dict[str, Any]:
    """Validate the parameters, and drop defaults so that spelling one out changes no key."""
    try:
        return entry.Params.model_validate(given).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        raise RefusedError(extra_params=_explain_params(entry, error)) from error


def _refuse_cloning_params(entry: Entry[Any], given: dict[str, Any]) -> dict[str, str]:
    if idle := [name for name in given if entry.cloning and name in entry.cloning.params]:
        return {"extra_params": f"Only a cloned voice takes {idle[0]!r}. Leave it out."}
    return {}


def _refuse_language(entry: Entry[Any], cloning: Cloning, language: str | None) -> dict[str, str]:
    spoken = cloning.languages
    if language is None or spoken is None or family(language) in map(family, spoken):
        return {}
    return {"language": f"Model {entry.name} does not speak {language!r}. Use {', '.join(spoken)}."}


def _explain_params(entry: Entry[Any], error: ValidationError) -> str:
    known = ", ".join(entry.Params.model_fields) or "none"
    return " ".join(
        f"Model {entry.name} has no parameter {problem['loc'][0]!r}. It takes: {known}."
        if problem["type"] == "extra_forbidden"
        else f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}."
        for problem in error.errors()
    )
