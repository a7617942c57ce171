from collections.abc import Sequence
from typing import Any

from models.catalog.entry import About, Cloning
from models.catalog.families.family import Family, RemoteOptions, SamplerParams, SentClip
from models.utterance import Manner, Utterance

END_OF_PROMPT = "<|endofprompt|>"
PROMPT = f"You are a helpful assistant.{END_OF_PROMPT}"


class CosyVoiceEntry(Family[RemoteOptions]):
    about = About(
        modes=("cloning", "streaming"),
        languages=("zh", "en", "ja", "ko", "de", "es", "fr", "it", "ru"),
        sample_rate=24_000,
        licence="Apache-2.0",
        commercial_use=True,
    )
    # It stops at 2,048 tokens, or 82 seconds. This much is a minute even in Chinese.
    max_characters = 200
    token_cap = 2048
    # These are sounds such as `[breath]`, phonemes such as `[AH0]`, and its two pairs of tags.
    tags = r"\[(?:[^\W\d]|-){1,20}[012]?\]|</?(?:strong|laughter)>"
    cloning = Cloning(24_000, hop=960, min_seconds=1, max_seconds=30, encoder_revision="")
    Options = RemoteOptions
    Params = SamplerParams

    def refuse(self, voice: str | None, manner: Manner) -> dict[str, str]:
        reasons = super().refuse(voice, manner)
        if voice is not None:
            reasons["ref_audio"] = (
                f"Model {self.name} only clones. Send ref_audio, or name a voice that you added."
            )
        return reasons

    def request(
        self, utterance: Utterance, voice: str, clips: Sequence[SentClip]
    ) -> dict[str, Any]:
        # Without a prompt before it, the model reads the transcript aloud.
        transcript = clips[0].transcript
        ref_text = transcript if END_OF_PROMPT in transcript else PROMPT + transcript
        request = super().request(utterance, voice, clips)
        # Unless it is given a limit, the server stops at 20 tokens for each of the text's, in
        # silence. That cuts a short line off, and only the server can count those tokens.
        limit = request["max_new_tokens"] or self.token_cap
        return request | {"ref_text": ref_text, "max_new_tokens": limit}
