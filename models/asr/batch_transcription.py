"""Transcribes many short takes at once, and finds the words of each one's text in it.

One pass of the decoder over the true text serves both: it shows where Whisper looks for each word,
and how far its own transcript is the same.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import whisper
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from whisper.tokenizer import Tokenizer, get_tokenizer

from models.asr.checkpoint import Heads
from models.asr.forced_alignment import FRAME_SECONDS, TokenisedText, align_words, tokenise
from models.asr.network import Cache, DecoderOutput, Network
from models.asr.speculative_decoding import Hypothesis, best_tokens, decode_to_end
from models.asr.transcription import Transcription
from models.audio.levels import step_levels
from models.audio.samples import Samples
from models.transfers import Download
from rhapsode_schema.text import clean

RATE = whisper.audio.SAMPLE_RATE
LEAD_SECONDS = 0.2
# This is several times the pace of speech, in any script. It ends a transcript that loops.
TOKENS_PER_SECOND, SPARE_TOKENS = 14, 10
SPARE_FRAMES = 10
# cuDNN's attention is left out, since it compiles anew for every shape.
_ATTENTION_KERNELS = [
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.OVERRIDEABLE,
    SDPBackend.MATH,
]


@dataclass(frozen=True)
class _Clip:
    hypothesis: Hypothesis
    language: str
    text: TokenisedText
    levels: np.ndarray  # This is the RMS of each frame.

    @property
    def prompt(self) -> list[int]:
        return list(self.hypothesis.tokenizer.sot_sequence_including_notimestamps)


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
    groups = [[clip] for clip in clips] if network.model.device.type == "cpu" else [clips]
    hypotheses, results = [], []
    with sdpa_kernel(_ATTENTION_KERNELS):
        for group in groups:
            encoded = _encode(network, group, language)
            results += _read_texts(network, heads, encoded)
            hypotheses.append([clip.hypothesis for clip in encoded])
            on_step()
        decode_to_end(network, hypotheses, on_step)
    texts = [clean(each.tokenizer.decode(each.tokens)) for group in hypotheses for each in group]
    return [replace(result, text=text) for result, text in zip(results, texts, strict=True)]


def _encode(
    network: Network, group: Sequence[tuple[Samples, str]], language: str | None
) -> list[_Clip]:
    padded = [np.pad(samples, (round(LEAD_SECONDS * RATE), 0)) for samples, _ in group]
    cache, most = network.encode(padded), network.model.dims.n_text_ctx // 2
    languages = [language] * len(group) if language else _detect_languages(network, cache)
    clips = []
    for row, (samples, text) in enumerate(group):
        tokenizer = _tokenizer(network, languages[row])
        tokenised = tokenise(text, tokenizer.encoding.encode_ordinary)
        limit = min(most, SPARE_TOKENS + TOKENS_PER_SECOND * len(samples) // RATE)
        hypothesis = Hypothesis(cache, row, tokenizer, tokenised.tokens[:most], limit)
        levels = step_levels(padded[row], round(FRAME_SECONDS * RATE))
        clips.append(_Clip(hypothesis, languages[row], tokenised, levels))
    return clips


def _read_texts(network: Network, heads: Heads, clips: Sequence[_Clip]) -> list[Transcription]:
    """Transcribe as far as Whisper agrees with each text, and align the text's words."""
    fed = [[*clip.prompt, *clip.hypothesis.draft] for clip in clips]
    [output] = network.decode([(clips[0].hypothesis.cache, fed)], heads)
    attention = torch.stack(output.attention, 1) if heads else None
    scores = [_scores(network, clip, output, attention) for clip in clips]
    downloaded = iter(Download(*(each for own in scores for each in own)).wait())
    results = []
    for clip, own in zip(clips, scores, strict=True):
        choices, *for_alignment = (next(downloaded).numpy() for _ in own)
        clip.hypothesis.accept(clip.hypothesis.draft, choices.tolist())
        result = Transcription("", clip.language)
        if for_alignment:
            log_probs, weights = for_alignment
            words, stray = align_words(clip.text, log_probs, weights, clip.levels, LEAD_SECONDS)
            result = replace(result, words=words, stray_seconds=stray)
        results.append(result)
    return results


def _scores(
    network: Network, clip: _Clip, output: DecoderOutput, attention: Tensor | None
) -> list[Tensor]:
    """Return Whisper's choice at each of a clip's tokens, and what aligning them needs."""
    hypothesis, tokens = clip.hypothesis, clip.text.tokens
    # The decoder predicts each token at the position before it.
    predicting = slice(len(clip.prompt) - 1, len(clip.prompt) + len(hypothesis.draft))
    logits = network.logits(output.states[hypothesis.row, predicting])
    for_alignment = []
    if attention is not None and tokens and tokens == hypothesis.draft:
        columns = network.upload(np.array([*tokens, hypothesis.tokenizer.eot]))
        own = attention[hypothesis.row, :, predicting, : len(clip.levels) + SPARE_FRAMES]
        for_alignment = [logits.log_softmax(-1)[:, columns], own.float().softmax(-1).mean(0)]
    return [best_tokens(logits, hypothesis.tokenizer), *for_alignment]


def _detect_languages(network: Network, cache: Cache) -> list[str]:
    count = len(cache.is_live)
    if not network.model.is_multilingual:
        return ["en"] * count
    tokenizer = _tokenizer(network, "en")
    [output] = network.decode([(replace(cache, text={}), [[tokenizer.sot]] * count)])
    columns = network.upload(np.array(tokenizer.all_language_tokens))
    [likeliest] = Download(network.logits(output.states[:, 0])[:, columns].argmax(-1)).wait()
    return [tokenizer.all_language_codes[number] for number in likeliest.tolist()]


def _tokenizer(network: Network, language: str) -> Tokenizer:
    model = network.model
    return get_tokenizer(
        model.is_multilingual, num_languages=model.num_languages, language=language
    )
