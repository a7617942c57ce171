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
from models.asr.forced_alignment import FRAME_SECONDS, TokenisedText, align_words, tokenise
from models.asr.network import Cache, Network
from models.asr.speculative_decoding import Hypothesis, decode_to_end
from models.asr.transcription import Transcription
from models.audio.levels import step_levels
from models.audio.samples import Samples
from rhapsode_schema.text import clean

RATE = whisper.audio.SAMPLE_RATE
LEAD_SECONDS = 0.2
# This is several times the pace of speech, in any script. It ends a transcript that loops.
TOKENS_PER_SECOND, SPARE_TOKENS = 14, 10
SPARE_FRAMES = 10


@torch.inference_mode()
def transcribe_batch(
    network: Network,
    heads: Heads,
    clips: Sequence[tuple[Samples, str]],
    language: str | None,
    on_step: Callable[[], None],
) -> list[Transcription]:
    """Transcribe clips of under 30 seconds at `RATE`, and align each with its expected text.

    The text has no bearing on the transcript. With no language, each clip's is detected.
    """
    begun = []
    for samples, text in clips:
        begun.append(_begin(network, heads, samples, text, language))
        on_step()
    decode_to_end(network, [hypothesis for hypothesis, _ in begun], on_step)
    return [
        replace(result, text=clean(hypothesis.tokenizer.decode(hypothesis.tokens)))
        for hypothesis, result in begun
    ]


def _begin(
    network: Network, heads: Heads, samples: Samples, text: str, language: str | None
) -> tuple[Hypothesis, Transcription]:
    """Transcribe as far as Whisper agrees with the text, and align the text's words."""
    padded = np.pad(samples, (round(LEAD_SECONDS * RATE), 0))
    cache = network.encode(padded)
    language = language or _detect_language(network, cache)
    tokenizer = _tokenizer(network, language)
    prompt, most = tokenizer.sot_sequence_including_notimestamps, network.model.dims.n_text_ctx // 2
    tokenised = tokenise(text, tokenizer.encoding.encode_ordinary)
    draft = tokenised.tokens[:most]
    [step] = network.decode([cache], [[*prompt, *draft]], heads)
    # The decoder predicts each token at the position before it.
    predicting = slice(len(prompt) - 1, None)
    [logits] = network.logits([step.states[predicting]])
    result = Transcription("", language)
    if heads and 0 < len(tokenised.tokens) <= most:
        log_probs = logits.log_softmax(-1)[:, [*tokenised.tokens, tokenizer.eot]]
        attention = torch.stack(step.attention)[:, predicting]
        result = _aligned(result, tokenised, log_probs, attention, padded)
    limit = min(most, SPARE_TOKENS + TOKENS_PER_SECOND * len(samples) // RATE)
    hypothesis = Hypothesis(cache, tokenizer, draft, limit)
    hypothesis.accept(draft, logits)
    return hypothesis, result


def _aligned(
    result: Transcription,
    tokenised: TokenisedText,
    log_probs: Tensor,
    attention: Tensor,
    padded: Samples,
) -> Transcription:
    levels = step_levels(padded, round(FRAME_SECONDS * RATE))
    weights = attention[..., : len(levels) + SPARE_FRAMES].float().softmax(-1).mean(0).cpu().numpy()
    scores = log_probs.cpu().numpy()
    words, stray_seconds = align_words(tokenised, scores, weights, levels, LEAD_SECONDS)
    return replace(result, words=words, stray_seconds=stray_seconds)


def _detect_language(network: Network, cache: Cache) -> str:
    if not network.model.is_multilingual:
        return "en"
    tokenizer = _tokenizer(network, "en")
    [step] = network.decode([replace(cache, text={})], [[tokenizer.sot]])
    [logits] = network.logits([step.states])
    likeliest = int(logits[0, list(tokenizer.all_language_tokens)].argmax())
    return str(tokenizer.all_language_codes[likeliest])


def _tokenizer(network: Network, language: str) -> Tokenizer:
    model = network.model
    return get_tokenizer(
        model.is_multilingual, num_languages=model.num_languages, language=language
    )
