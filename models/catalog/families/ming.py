import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from models.catalog.entry import About, Cloning
from models.catalog.families.family import CappedParams, Family, Number, RemoteOptions, SentClip
from models.utterance import Manner, Utterance

CONTROLS = {
    "emotion": "情感",
    "dialect": "方言",
    "speed": "语速",
    "pitch": "基频",
    "volume": "音量",
    "style": "风格",
    "IP": "IP",
}


class MingParams(CappedParams, frozen=True):
    ming3_cfg: Number | None = Field(default=None, ge=0, le=10)
    temperature: Number | None = Field(default=None, ge=0, le=5)
    podcast: bool = False


class MingEntry(Family[RemoteOptions]):
    about = About(
        modes=("automatic voice", "instructions", "cloning", "podcasts", "streaming"),
        languages=None,
        sample_rate=44_100,
        licence="MIT",
        commercial_use=True,
    )
    follows_instructions = True
    podcast_characters = 400
    token_cap = 800  # This is 64 seconds.
    cloning = Cloning(44_100, hop=1, min_seconds=1, max_seconds=30, encoder_revision="")
    Options = RemoteOptions
    Params = MingParams

    def cloning_for(self, instructions: str | None, params: dict[str, Any]) -> Cloning | None:
        # Given a transcript it continues the clip, and the controls come to nothing.
        if self.cloning and instructions and not params.get("podcast"):
            return replace(self.cloning, transcript_barred_by="instructions")
        return self.cloning

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        reasons = super().refuse(voice, manner)
        try:
            _translate_controls(manner.instructions)
        except ValueError as error:
            reasons["instructions"] = str(error)
        if manner.extra_params.get("podcast") and manner.instructions:
            reasons["instructions"] = "A podcast cannot follow instructions. Leave them out."
        if manner.extra_params.get("podcast") and voice is not None:
            reasons["voice"] = (
                "Each speaker of a podcast needs a clip. Cast a voice that you added for each, "
                "and name one as the job's voice for rows that have no speaker."
            )
        return reasons

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        manner = utterance.manner
        body = super().request(utterance, voice, clips)
        theirs = {name: v for name, v in (body["extra_params"] or {}).items() if name != "podcast"}
        body["extra_params"] = theirs or None
        body["instructions"] = _translate_controls(manner.instructions)
        if len(clips) > 1:
            body["input"] = self._dialogue(
                zip(manner.turns, utterance.text.split("\n"), strict=True)
            )
            body["ref_audio"] = [clip.uri for clip in clips]
            body["ref_text"] = self._dialogue(enumerate((clip.transcript for clip in clips), 1))
        return body

    def _dialogue(self, turns: Iterable[tuple[int, str]]) -> str:
        # A speaker who says "speaker_2:" must not hand over by it.
        return "\n".join(
            f"speaker_{number}:{re.sub(r'(?i)(?<=speaker)_', ' ', self.as_words(text))}"
            for number, text in turns
        )


def _translate_controls(instructions: str | None) -> str | None:
    """Free text stays as it is. A JSON object gets the names that the model knows."""
    if instructions is None or not instructions.startswith("{"):
        return instructions
    remedy = f'Write them as in {{"dialect": "四川话"}}, with any of: {", ".join(CONTROLS)}.'
    try:
        controls = json.loads(instructions)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The instructions begin as JSON, and are not. {remedy}") from error
    translated = {}
    for name, value in controls.items():
        theirs = CONTROLS.get(name, name)
        if theirs not in CONTROLS.values():
            raise ValueError(f"There is no control {name!r}. {remedy}")
        if not (isinstance(value, str) and value.strip() and value.isprintable()):
            raise ValueError(f"The control {name!r} must be some text. {remedy}")
        if theirs in translated:
            raise ValueError(f"The control {name!r} is given twice. Keep one.")
        translated[theirs] = value
    return json.dumps(translated, ensure_ascii=False) if translated else None
