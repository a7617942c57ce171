"""Speculative decoding writes Whisper's transcript in few steps, with the true text as draft.

The decoder checks a whole guess at once. It is followed only as far as each token is the one that
Whisper ranks first, so a guess changes what the transcript costs and never what it says.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, islice

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from whisper.tokenizer import Tokenizer

from models.asr.network import Cache, Network
from models.transfers import Download, upload

# A longer proposal after a mismatch is mostly wasted on the next mismatch.
PROPOSED_TOKENS = 8


@dataclass
class Hypothesis:
    cache: Cache
    row: int  # This is the clip's place in the cache's group.
    tokenizer: Tokenizer
    draft: list[int]
    max_tokens: int
    tokens: list[int] = field(default_factory=list)
    is_finished: bool = False

    def accept(self, proposal: Sequence[int], choices: Sequence[int]) -> None:
        """Keep the proposed tokens that Whisper's choices confirm, and one more."""
        end = self.tokenizer.eot
        for right, (token, proposed) in enumerate(zip(choices, [*proposal, None], strict=True)):
            if token == end or len(self.tokens) == self.max_tokens:
                self.is_finished = True
                return
            self.tokens.append(token)
            if token != proposed:
                self.cache.take_back(self.row, len(proposal) - right)
                return

    def propose(self) -> list[int]:
        """Return what follows the part of the draft that is most like the transcript so far."""
        written = self._letters(self.tokens)
        distances = [Levenshtein.distance(written, prefix) for prefix in self._draft_prefixes]
        least = min(distances)
        places = [place for place, each in enumerate(distances) if each == least]
        # If Whisper has just put in a stop, it has no use for the draft's.
        place = places[0 if self._letters(self.tokens[-1:]) else -1]
        return self.draft[place : place + PROPOSED_TOKENS]

    @cached_property
    def _draft_prefixes(self) -> list[str]:
        return list(accumulate((self._letters([token]) for token in self.draft), initial=""))

    def _letters(self, tokens: list[int]) -> str:
        return "".join(filter(str.isalnum, self.tokenizer.encoding.decode(tokens))).lower()


def decode_to_end(
    network: Network, groups: Sequence[Sequence[Hypothesis]], on_step: Callable[[], None]
) -> None:
    while groups := [group for group in groups if not all(h.is_finished for h in group)]:
        fed = [
            [[] if each.is_finished else [each.tokens[-1], *each.propose()] for each in group]
            for group in groups
        ]
        outputs = network.decode(
            [(group[0].cache, t) for group, t in zip(groups, fed, strict=True)]
        )
        unfinished = [
            (hypothesis, tokens, output.states[hypothesis.row, : len(tokens)])
            for group, group_tokens, output in zip(groups, fed, outputs, strict=True)
            for hypothesis, tokens in zip(group, group_tokens, strict=True)
            if tokens
        ]
        logits = network.logits(torch.cat([states for _, _, states in unfinished]))
        [best] = Download(best_tokens(logits, groups[0][0].tokenizer)).wait()
        choices = iter(best.tolist())
        for hypothesis, tokens, _ in unfinished:
            hypothesis.accept(tokens[1:], list(islice(choices, len(tokens))))
        on_step()


def best_tokens(logits: Tensor, tokenizer: Tokenizer) -> Tensor:
    """Return each row's likeliest token of speech, or the end. This overwrites `logits`."""
    logits.index_fill_(1, _on_device(tokenizer.non_speech_tokens, logits.device), -torch.inf)
    allowed = logits[:, : tokenizer.eot + 1]
    # On a CPU, NumPy does this several times faster than torch.
    return torch.from_numpy(allowed.numpy().argmax(-1)) if logits.is_cpu else allowed.argmax(-1)


@cache
def _on_device(tokens: tuple[int, ...], device: torch.device) -> Tensor:
    return upload(torch.tensor(tokens), device)
