"""Transcribes many short takes at once, and finds the words of each one's text in it.

One pass of the decoder over the true text serves both: it shows where Whisper looks for each word,
and how far its own transcript is the same.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
import whisper
from torch import Tensor
from whisper.tokenizer import Tokenizer, get_tokenizer

from models.asr.checkpoint import Heads
from models.asr.forced_alignment import FRAME_SECONDS, Spelling, place, spell
from models.asr.network import Context, Network
from models.asr.speculative_decoding import Transcript, finish
from models.asr.transcription import Hearing
from models.audio.levels import step_levels
from models.audio.samples import Samples
from models.text.cleaning import clean

RATE = whisper.audio.SAMPLE_RATE
LEAD_SECONDS = 0.2
# This is several times the pace of speech, in any script. It ends a transcript that loops.
TOKENS_PER_SECOND, SPARE_TOKENS = 14, 10
SPARE_FRAMES = 10


@torch.inference_mode()
def transcribe(
    network: Network,
    heads: Heads,
    clips: Sequence[tuple[Samples, str]],
    language: str | None,
    on_step: Callable[[], None],
) -> list[Hearing]:
    """Transcribe clips of under 30 seconds at `RATE`, and align each with its expected text.

    The text has no bearing on the transcript. With no language, each clip's is detected.
    """
    begun = []
    for samples, text in clips:
        begun.append(_begin(network, heads, samples, text, language))
        on_step()
    finish(network, [transcript for transcript, _ in begun], on_step)
    return [
        replace(hearing, text=clean(transcript.tokenizer.decode(transcript.tokens)))
        for transcript, hearing in begun
    ]


def _begin(
    network: Network, heads: Heads, samples: Samples, text: str, language: str | None
) -> tuple[Transcript, Hearing]:
    """Transcribe as far as Whisper agrees with the text, and align the text's words."""
    led_in = np.pad(samples, (round(LEAD_SECONDS * RATE), 0))
    context = network.encode(led_in)
    language = language or _detect_language(network, context)
    tokenizer = _tokenizer(network, language)
    prompt, most = tokenizer.sot_sequence_including_notimestamps, network.model.dims.n_text_ctx // 2
    spelling = spell(text, tokenizer.encoding.encode_ordinary)
    draft = spelling.tokens[:most]
    [step] = network.decode([context], [[*prompt, *draft]], heads)
    # The decoder predicts each token at the position before it.
    foretelling = slice(len(prompt) - 1, None)
    [logits] = network.logits([step.states[foretelling]])
    hearing = Hearing("", language)
    if heads and 0 < len(spelling.tokens) <= most:
        chances = logits.log_softmax(-1)[:, [*spelling.tokens, tokenizer.eot]]
        looks = torch.stack(step.looks)[:, foretelling]
        hearing = _placed(hearing, spelling, chances, looks, led_in)
    limit = min(most, SPARE_TOKENS + TOKENS_PER_SECOND * len(samples) // RATE)
    transcript = Transcript(context, tokenizer, draft, limit)
    transcript.follow(draft, logits)
    return transcript, hearing


def _placed(
    hearing: Hearing, spelling: Spelling, chances: Tensor, looks: Tensor, led_in: Samples
) -> Hearing:
    levels = step_levels(led_in, round(FRAME_SECONDS * RATE))
    attention = looks[..., : len(levels) + SPARE_FRAMES].float().softmax(-1).mean(0).cpu().numpy()
    words, stray_seconds = place(spelling, chances.cpu().numpy(), attention, levels, LEAD_SECONDS)
    return replace(hearing, words=words, stray_seconds=stray_seconds)


def _detect_language(network: Network, context: Context) -> str:
    if not network.model.is_multilingual:
        return "en"
    tokenizer = _tokenizer(network, "en")
    [step] = network.decode([replace(context, text={})], [[tokenizer.sot]])
    [logits] = network.logits([step.states])
    likeliest = int(logits[0, list(tokenizer.all_language_tokens)].argmax())
    return str(tokenizer.all_language_codes[likeliest])


def _tokenizer(network: Network, language: str) -> Tokenizer:
    model = network.model
    return get_tokenizer(
        model.is_multilingual, num_languages=model.num_languages, language=language
    )
