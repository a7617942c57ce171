from collections.abc import Sequence
from typing import Any

from pydantic import Field

from models.catalog.entry import About, Voice
from models.catalog.families.family import (
    AUTOMATIC_VOICE,
    CappedParams,
    Family,
    Number,
    RemoteOptions,
    SentClip,
)
from models.utterance import Utterance


class VoxtralParams(CappedParams, frozen=True):
    cfg_alpha: Number | None = Field(default=None, ge=0, le=10)


class VoxtralEntry(Family[RemoteOptions]):
    """Its open weights lack the encoder that cloning needs."""

    about = About(
        modes=("presets", "streaming"),
        languages=("en", "fr", "es", "pt", "it", "nl", "de", "ar", "hi"),
        sample_rate=24_000,
        licence="CC-BY-NC-4.0",
        commercial_use=False,
    )
    invents_voices = False
    presets = (
        *(
            f"{kind}_{sex}"
            for kind in ("neutral", "casual", "de", "es", "fr", "hi", "it", "nl", "pt")
            for sex in ("female", "male")
        ),
        "cheerful_female",
        "ar_male",
    )
    token_cap = 2048
    Options = RemoteOptions
    Params = VoxtralParams

    def find_voice(self, name: str) -> Voice | None:
        return super().find_voice(self.presets[0] if name.lower() == AUTOMATIC_VOICE else name)

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        return super().request(utterance, voice, clips) | {"voice": voice}
