"""A request with several clips: each line of its text, and of its transcript, names a speaker."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from books.errors import InvalidRequestError
from books.planning.references import Clip, References
from models.catalog import Catalog, VoiceRequest
from models.errors import RefusedError
from models.text.script import Line

_LABEL = re.compile(r"^[^\S\n]*speaker_([0-9]{1,4})[^\S\n]*[:：]", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Podcast:
    clips: list[Clip]
    lines: list[Line]

    def register_speakers(
        self, catalog: Catalog, references: References, request: VoiceRequest
    ) -> VoiceRequest:
        """Make its speakers known as voices, and return the voice request for the job."""
        params = request.extra_params | {"podcast": True}
        request = replace(request, model=_host(catalog, request.model), extra_params=params)
        for number, clip in enumerate(self.clips, start=1):
            clone = references.speakers[_name(number)] = references.inline(clip)
            try:
                catalog.cast(replace(request, voice=clone))
            except RefusedError as error:
                field = next(iter(error.reasons))
                whose = f"For {_name(number)}: " * (field in ("ref_audio", "ref_text"))
                raise InvalidRequestError(f"{whose}{error}", param=field) from error
        return replace(request, voice=_name(1))


def read_podcast(
    text: str, readers: Sequence[Callable[[], bytes]], ref_text: str | None, language: str | None
) -> Podcast:
    """A speaker with no line in `ref_text` is transcribed."""
    turns = _turns(text, len(readers), "input")
    if silent := set(range(1, len(readers) + 1)) - {number for number, _ in turns}:
        raise InvalidRequestError(
            f"{_name(min(silent))} has a clip and no line. Give it one, or leave its clip out.",
            param="input",
        )
    heard = _turns(ref_text or "", len(readers), "ref_text")
    clips = [
        Clip(read, " ".join(said for who, said in heard if who == number), language)
        for number, read in enumerate(readers, start=1)
    ]
    return Podcast(clips, [Line(said, voice=_name(number)) for number, said in turns])


def _turns(text: str, speakers: int, field: str) -> list[tuple[int, str]]:
    before, *parts = _LABEL.split(text)
    if before.strip():
        raise InvalidRequestError(
            f"With several clips, {field} must say who speaks. "
            "Begin each turn on a new line with speaker_1:, speaker_2: and so on.",
            param=field,
        )
    turns = [(int(number), said) for number, said in zip(parts[::2], parts[1::2], strict=True)]
    for number, _ in turns:
        if not 1 <= number <= speakers:
            raise InvalidRequestError(
                f"{field} names {_name(number)}, and ref_audio has {speakers} clips. "
                "Number the speakers from 1, in the order of their clips.",
                param=field,
            )
    return turns


def _host(catalog: Catalog, model: str | None) -> str:
    hosts = [entry for entry in catalog.entries.values() if entry.podcast_characters]
    if chosen := [entry for entry in hosts if model is None or catalog.find(model) is entry]:
        return chosen[0].name
    remedy = f"Use model {hosts[0].name}" if hosts else "Switch ming on in `engines`"
    unable = f"model {model} cannot" if model else "no model that is served can"
    raise InvalidRequestError(
        f"Several clips make a podcast, which {unable} speak. {remedy}, or send one clip.",
        param="ref_audio",
    )


def _name(number: int) -> str:
    return f"speaker_{number}"
