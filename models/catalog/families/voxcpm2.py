import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from models.catalog.entry import About, Cloning
from models.catalog.families.family import CappedParams, Family, InProcessOptions, Number, SentClip
from models.utterance import Manner, Utterance

SAMPLE_RATE = 48_000
_LANGUAGES = (
    "ar da de el en es fi fr he hi id it ja km ko lo ms my nl no pl pt ru sv sw th tl tr vi zh"
)
_BRACKETS = re.compile("[()（）]")


class VoxCpmParams(CappedParams, frozen=True):
    cfg_value: Number = Field(default=2.0, ge=0.1, le=10)


class VoxCpmEntry(Family[InProcessOptions]):
    """With no clip it designs a voice. A clip alone, or with instructions, is controllable
    cloning. A clip with its transcript is hi-fi cloning."""

    about = About(
        modes=("voice design", "controllable cloning", "hi-fi cloning", "streaming"),
        languages=tuple(_LANGUAGES.split()),
        sample_rate=SAMPLE_RATE,
        licence="Apache-2.0",
        commercial_use=True,
    )
    engine = "models.engines.voxcpm2:VoxCpmEngine"
    devices = ("cuda", "rocm", "mps", "cpu", "remote")  # Its package refuses xpu.
    needs = ("torch", "voxcpm")
    extra = "voxcpm"
    memory_mb = 8000
    follows_instructions = True
    tags = r"\[[A-Za-z][A-Za-z -]{0,30}\]"
    cloning = Cloning(
        16_000, hop=2560, min_seconds=1, max_seconds=30, encoder_revision="", needs_transcript=False
    )
    token_cap = 2000
    Options = InProcessOptions
    Params = VoxCpmParams

    def cloning_for(self, instructions: str | None, params: dict[str, Any]) -> Cloning | None:
        if self.cloning and instructions:
            return replace(self.cloning, transcript_barred_by="instructions")
        return self.cloning

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        reasons = super().refuse(voice, manner)
        if self.is_remote and "cfg_value" in manner.extra_params:
            reasons["extra_params"] = (
                f"The server of model {self.name} ignores cfg_value, and always uses 2.0. "
                "Leave it out, or run the model in process."
            )
        if not self.is_remote and manner.speed != 1:
            reasons["speed"] = (
                f"Model {self.name} has no setting for speed. Leave it out, and ask for a pace "
                "in the instructions."
            )
        return reasons

    def prompt(self, utterance: Utterance) -> str:
        """Return `(instructions)text`. Brackets of the user's would end the instructions early, or
        have the start of the text obeyed and never said."""
        text = self.as_words(utterance.text)
        if _BRACKETS.match(text):
            text = _without_brackets(text)
        instructions = _without_brackets(self.as_words(utterance.manner.instructions or ""))
        return f"({instructions}){text}" if instructions else text

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        return super().request(utterance, voice, clips) | {"input": self.prompt(utterance)}


def _without_brackets(text: str) -> str:
    return " ".join(_BRACKETS.sub(" ", text).split())
