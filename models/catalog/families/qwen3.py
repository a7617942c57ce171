from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from configs.settings import EngineSettings, HttpUrl
from models.catalog.entry import About, Cloning
from models.catalog.families.family import (
    AUTOMATIC_VOICE,
    LANGUAGE_NAMES,
    Count,
    Family,
    FamilyOptions,
    SamplerParams,
    SentClip,
)
from models.text.languages import family
from models.utterance import Manner, Utterance

Task = Literal["CustomVoice", "VoiceDesign", "Base"]

DEFAULT_PRESET = "ryan"
_ASKED_BY = {
    "CustomVoice": "a preset voice",
    "VoiceDesign": "instructions and no voice",
    "Base": "ref_audio or a voice that you added",
}


class QwenOptions(FamilyOptions, frozen=True):
    # Each task has a checkpoint of its own, named MODEL-TASK.
    servers: dict[Literal["custom_voice", "voice_design", "base"], tuple[HttpUrl, ...]] = Field(
        default_factory=dict
    )


class QwenParams(SamplerParams, frozen=True):
    task_type: Task | None = None
    x_vector_only_mode: bool = False
    non_streaming_mode: bool | None = None
    initial_codec_chunk_frames: Count | None = Field(default=None, ge=0, le=4096)


class QwenEntry(Family[QwenOptions]):
    about = About(
        modes=("presets", "voice design", "cloning", "streaming"),
        languages=tuple(LANGUAGE_NAMES),
        sample_rate=24_000,
        licence="Not confirmed (its code is Apache-2.0)",
        commercial_use=None,
    )
    token_cap = 4096
    follows_instructions = True
    presets = (
        "ryan",
        "aiden",
        "vivian",
        "serena",
        "uncle_fu",
        "dylan",
        "eric",
        "ono_anna",
        "sohee",
    )
    top_level_params = (
        "max_new_tokens",
        "task_type",
        "x_vector_only_mode",
        "non_streaming_mode",
        "initial_codec_chunk_frames",
    )
    cloning: Cloning | None = Cloning(
        24_000, hop=1920, min_seconds=1, max_seconds=30, encoder_revision=""
    )
    Options = QwenOptions
    Params = QwenParams

    def __init__(self, name: str, settings: EngineSettings, options: QwenOptions) -> None:
        super().__init__(name, settings, options)
        if not self._serves("Base"):
            self.cloning = None

    @property
    def servers(self) -> Mapping[str, Sequence[str]]:
        return {
            self._checkpoint(key.title().replace("_", "")): urls
            for key, urls in self.options.servers.items()
            if urls
        }

    def cloning_for(self, instructions: str | None, params: dict[str, Any]) -> Cloning | None:
        if self.cloning and params.get("x_vector_only_mode"):
            return replace(self.cloning, transcript_barred_by="x_vector_only_mode")
        return self.cloning

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        reasons, params = super().refuse(voice, manner), manner.extra_params
        task = self._task(voice, manner)
        if (asked := params.get("task_type", task)) != task:
            reasons["extra_params"] = (
                f"task_type {asked} needs {_ASKED_BY[asked]}. Send that, or leave task_type out."
            )
        elif not self._serves(task):
            served = [how for each, how in _ASKED_BY.items() if self._serves(each)]
            reasons["voice"] = (
                f"No server of model {self.name} has the checkpoint {self._checkpoint(task)}. "
                f"Send {', or '.join(served)}."
            )
        if task != "Base" and params.get("x_vector_only_mode"):
            reasons["extra_params"] = "Only a cloned voice takes x_vector_only_mode. Leave it out."
        if task == "Base" and manner.instructions:
            reasons["instructions"] = (
                f"A clone by model {self.name} cannot follow instructions. Leave them out."
            )
        return reasons

    def invents(self, voice: str, manner: Manner) -> bool:
        return self._task(voice, manner) == "VoiceDesign"

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        manner = utterance.manner
        task = self._task(None if clips else voice, manner)
        preset = DEFAULT_PRESET if voice == AUTOMATIC_VOICE else voice
        return super().request(utterance, voice, clips) | {
            "model": self._checkpoint(task),
            "task_type": task,
            "voice": preset if task == "CustomVoice" else None,
            "instructions": manner.instructions and self.as_words(manner.instructions),
            "language": manner.language and LANGUAGE_NAMES[family(manner.language)],
        }

    def _task(self, voice: str | None, manner: Manner) -> str:
        if voice is None:
            return "Base"
        by_default = "VoiceDesign" if self._serves("VoiceDesign") else "CustomVoice"
        may_design = manner.extra_params.get("task_type", by_default) == "VoiceDesign"
        is_described = voice == AUTOMATIC_VOICE and manner.instructions
        return "VoiceDesign" if is_described and may_design else "CustomVoice"

    def _checkpoint(self, task: str) -> str:
        return f"{self.options.model}-{task}"

    def _serves(self, task: str) -> bool:
        return self._checkpoint(task) in self.servers
