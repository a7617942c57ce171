import difflib
import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from configs.devices import DEVICE_TYPES
from configs.settings import Section
from models.catalog.entry import About, Cloning
from models.catalog.families.family import Count, Family, InProcessOptions, Number, SentClip
from models.catalog.families.omnivoice_languages import LANGUAGES
from models.text.languages import family
from models.utterance import Manner, Utterance

SAMPLE_RATE = 24_000
_ACCENTS = "american australian british canadian chinese indian japanese korean portuguese russian"
_DIALECTS = "东北 云南 四川 宁夏 桂林 河南 济南 甘肃 石家庄 贵州 陕西 青岛"
# A description has at most one word of each kind. These are all that the model was taught.
KINDS_OF_WORD = (
    ("male", "female", "男", "女"),
    (
        *("child", "teenager", "young adult", "middle-aged", "elderly"),
        *("儿童", "少年", "青年", "中年", "老年"),
    ),
    (
        *(f"{level} pitch" for level in ("very low", "low", "moderate", "high", "very high")),
        *(f"{level}音调" for level in ("极低", "低", "中", "高", "极高")),
    ),
    ("whisper", "耳语"),
    (
        *(f"{accent} accent" for accent in _ACCENTS.split()),
        *(f"{place}话" for place in _DIALECTS.split()),
    ),
)
_KIND_OF = {word: kind for kind in KINDS_OF_WORD for word in kind}
# It has no name for these languages as a whole, only for their standard forms.
_STANDARD_FORMS = {"ar": "arb", "ne": "npi", "or": "ory", "tl": "fil", "mg": "plt"}


class OmniVoiceParams(Section, frozen=True):
    num_inference_steps: Count = Field(default=32, ge=1, le=128)
    guidance_scale: Number = Field(default=2.0, ge=0, le=10)


class OmniVoiceEntry(Family[InProcessOptions]):
    about = About(
        modes=("automatic voice", "voice design", "cloning"),
        languages=LANGUAGES,
        sample_rate=SAMPLE_RATE,
        licence="CC-BY-NC",
        commercial_use=False,
    )
    engine = "models.engines.omnivoice:OmniVoiceEngine"
    devices = DEVICE_TYPES
    needs = ("torch", "omnivoice")
    extra = "omnivoice"
    memory_mb = 4000
    # This is about 13 seconds. It drops words from longer texts, and still sounds right.
    max_characters = 200
    streams = False
    speaks_in_parallel = True
    repeats_in_batch = False
    follows_instructions = True
    tags = r"\[(?:laughter|sigh|(?:confirmation|question|surprise|dissatisfaction)-[a-z]{2,3})\]"
    cloning = Cloning(SAMPLE_RATE, hop=960, min_seconds=1, max_seconds=30, encoder_revision="")
    Options = InProcessOptions
    Params = OmniVoiceParams

    def speaks(self, code: str) -> bool:
        return super().speaks(_STANDARD_FORMS.get(code, code))

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        problem = _problem_in(_words_of(manner.instructions))
        return ({"instructions": problem} if problem else {}) | super().refuse(voice, manner)

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        return super().request(utterance, voice, clips) | {
            "language": language_of(utterance.manner),
            "instructions": description_of(utterance.manner),
        }


def language_of(manner: Manner) -> str | None:
    """It would take `en-US` for no language at all."""
    code = manner.language and family(manner.language)
    return code and _STANDARD_FORMS.get(code, code)


def description_of(manner: Manner) -> str | None:
    words = _words_of(manner.instructions)
    return (", " if all(word.isascii() for word in words) else "，").join(words) or None


def _words_of(instructions: str | None) -> list[str]:
    words = (" ".join(word.split()) for word in re.split("[,，]", (instructions or "").lower()))
    return list(dict.fromkeys(filter(None, words)))


def _problem_in(words: list[str]) -> str | None:
    for word in words:
        if word not in _KIND_OF:
            close = difflib.get_close_matches(word[:100], _KIND_OF, n=1)
            guess = f"Did you mean {close[0]!r}? " if close else ""
            return (
                f"OmniVoice does not know {word[:100]!r}. {guess}Describe the voice with any of "
                f"these, parted by commas: {', '.join(filter(str.isascii, _KIND_OF))}."
            )
        if len(alike := [other for other in words if other in _KIND_OF[word]]) > 1:
            return f"A voice cannot be both {alike[0]!r} and {alike[1]!r}. Keep one."
    return None
