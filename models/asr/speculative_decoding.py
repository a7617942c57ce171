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

from models.asr.network import Cache, Network

# A longer proposal after a mismatch is mostly wasted on the next mismatch.
PROPOSED_TOKENS = 8


@dataclass
class Hypothesis:
    cache: Cache
    tokenizer: Tokenizer
    draft: list[int]
    max_tokens: int
    tokens: list[int] = field(default_factory=list)
    is_finished: bool = False

    def accept(self, proposal: Sequence[int], logits: Tensor) -> None:
        """Keep the proposed tokens that `logits` confirm, and one more. Overwrites `logits`."""
        end = self.tokenizer.eot
        logits[:, list(self.tokenizer.non_speech_tokens)] = -torch.inf
        choices = logits.cpu().numpy()[:, : end + 1].argmax(-1).tolist()
        for right, (token, proposed) in enumerate(zip(choices, [*proposal, None], strict=True)):
            if token == end or len(self.tokens) == self.max_tokens:
                self.is_finished = True
                return
            self.tokens.append(token)
            if token != proposed:
                self.cache.length -= len(proposal) - right
                return

    def propose(self) -> list[int]:
        """Return what follows the part of the draft that is most like the transcript so far."""
        written, drafted = self._letters(self.tokens), ""
        distances = [len(written)]
        for token in self.draft:
            drafted += self._letters([token])
            distances.append(Levenshtein.distance(written, drafted))
        positions = [place for place, each in enumerate(distances) if each == min(distances)]
        # If Whisper has just put in a stop, it has no use for the draft's.
        place = positions[0 if self._letters(self.tokens[-1:]) else -1]
        return self.draft[place : place + PROPOSED_TOKENS]

    def _letters(self, tokens: list[int]) -> str:
        return "".join(filter(str.isalnum, self.tokenizer.encoding.decode(tokens))).lower()


def decode_to_end(
    network: Network, hypotheses: Sequence[Hypothesis], on_step: Callable[[], None]
) -> None:
    while unfinished := [each for each in hypotheses if not each.is_finished]:
        fed = [[each.tokens[-1], *each.propose()] for each in unfinished]
        steps = network.decode([each.cache for each in unfinished], fed)
        scores = network.logits([step.states for step in steps])
        for hypothesis, tokens, logits in zip(unfinished, fed, scores, strict=True):
            hypothesis.accept(tokens[1:], logits)
        on_step()
