"""Chooses which take a segment keeps, or which retake to make next."""

from collections.abc import Callable, Mapping

from models.proofing.defects import Defect
from models.proofing.retakes import retake_key
from models.proofing.verdicts import Verdict, best_take
from models.utterance import Manner, Utterance
from store.cache.audio import StoredAudio
from store.proofing.stage import KnownTake, ProofResult, TakeChoice, Unplayable
from store.scheduling.claims import ProofClaim, ProofSegment
from store.states import KEEPS_THE_TAKE, Choice

_UNPLAYABLE = {
    Defect.NOT_NUMBERS: "returned samples that are not numbers, in every take. "
    "Reword it or check the device, then retry the job.",
    Defect.RUNAWAY: "reached its limit of tokens or of time without finishing this text, in every "
    "take. Reword it, give it another seed, or raise max_new_tokens.",
}


def candidate_keys(claim: ProofClaim, segment: ProofSegment, retakes: int) -> dict[int, str]:
    """Return the key of each take that the segment may have, by the retake's number."""
    utterance = Utterance(segment.text, Manner(**segment.manner))
    more = 0 if segment.choice in KEEPS_THE_TAKE or claim.is_streamed else retakes
    return {
        retake: retake_key(claim.lease.owner, segment.engine, utterance, retake)
        for retake in range(segment.first_retake, segment.first_retake + more + 1)
    }


def choose_take(
    segment: ProofSegment,
    keys: Mapping[int, str],
    known: Mapping[str, KnownTake],
    check: Callable[[ProofSegment, KnownTake], Verdict | None],
) -> TakeChoice | Unplayable | StoredAudio:
    """Choose the first take that passes, else the next to be made, else the best of them all.

    If `check` has no verdict yet, return the audio that must be transcribed first.
    """
    verdicts: list[Verdict] = []
    for retake, key in keys.items():
        if (take := known.get(key)) is None:
            return TakeChoice(retake, key)
        if (verdict := check(segment, take)) is None:
            return take.audio
        verdicts.append(verdict)
        if not verdict.defects:
            break
    number = best_take(verdicts)
    best, retake = verdicts[number], segment.first_retake + number
    if message := next(filter(None, map(_UNPLAYABLE.get, best.defects)), None):
        return Unplayable(
            TakeChoice(segment.first_retake, keys[segment.first_retake]),
            [known[key].audio for key in keys.values()],
            f"Model {segment.engine} {message}",
        )
    result = ProofResult(
        heard=best.heard,
        score=best.score,
        flaws=best.defects,
        diff=best.diff if best.defects else (),
        retakes=segment.first_retake + len(verdicts) - 1,
        is_flagged=bool(best.defects) and segment.choice != Choice.ACCEPT,
    )
    return TakeChoice(retake, keys[retake], result)
