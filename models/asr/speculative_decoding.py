"""Speculative decoding writes Whisper's transcript in few steps, with the true text as draft.

The decoder checks a whole guess at once. It is followed only as far as each token is the one that
Whisper ranks first, so a guess changes what the transcript costs and never what it says.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from whisper.tokenizer import Tokenizer

from models.asr.network import Context, Network

# A longer proposal after a mismatch is mostly wasted on the next mismatch.
GUESS_TOKENS = 8


@dataclass
class Transcript:
    context: Context
    tokenizer: Tokenizer
    draft: list[int]
    most_tokens: int
    tokens: list[int] = field(default_factory=list)
    is_finished: bool = False

    def follow(self, guess: Sequence[int], logits: Tensor) -> None:
        """Keep the proposed tokens that `logits` confirm, and one more. Overwrites `logits`."""
        end = self.tokenizer.eot
        logits[:, list(self.tokenizer.non_speech_tokens)] = -torch.inf
        choices = logits.cpu().numpy()[:, : end + 1].argmax(-1).tolist()
        for right, (token, guessed) in enumerate(zip(choices, [*guess, None], strict=True)):
            if token == end or len(self.tokens) == self.most_tokens:
                self.is_finished = True
                return
            self.tokens.append(token)
            if token != guessed:
                self.context.length -= len(guess) - right
                return

    def guess(self) -> list[int]:
        """Return what follows the part of the draft that is most like the transcript so far."""
        written, drafted = self._letters(self.tokens), ""
        distances = [len(written)]
        for token in self.draft:
            drafted += self._letters([token])
            distances.append(Levenshtein.distance(written, drafted))
        places = [place for place, each in enumerate(distances) if each == min(distances)]
        # If Whisper has just put in a stop, it has no use for the draft's.
        place = places[0 if self._letters(self.tokens[-1:]) else -1]
        return self.draft[place : place + GUESS_TOKENS]

    def _letters(self, tokens: list[int]) -> str:
        return "".join(filter(str.isalnum, self.tokenizer.encoding.decode(tokens))).lower()


def finish(
    network: Network, transcripts: Sequence[Transcript], on_step: Callable[[], None]
) -> None:
    while going := [each for each in transcripts if not each.is_finished]:
        fed = [[each.tokens[-1], *each.guess()] for each in going]
        steps = network.decode([each.context for each in going], fed)
        scores = network.logits([step.states for step in steps])
        for transcript, tokens, logits in zip(going, fed, scores, strict=True):
            transcript.follow(tokens[1:], logits)
        on_step()
