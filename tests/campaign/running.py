"""One deployment's run, from its start to what it found, and the report on several."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx2

from tests.campaign.campaign import Campaign
from tests.campaign.kinds import deal, kinds_for
from tests.campaign.scene import STAGES, Scene
from tests.campaign.stack import Setup, Stack

PATIENCE_SECONDS = 400


@dataclass(frozen=True)
class Outcome:
    counts: Counter[str]
    tally: dict[str, Counter[str]]  # By kind, then stage.
    findings: dict[str, list[str]]  # By check.
    had_real_disks: bool


def run_campaign(
    setup: Setup,
    folder: Path,
    faults: int,
    seed: int,
    only: Sequence[str] = (),
    patience_seconds: float = PATIENCE_SECONDS,
) -> Outcome:
    kinds = [kind for kind in kinds_for(is_shared=setup.is_shared) if kind.name in only or not only]
    with ExitStack() as closing:
        stack = Stack(setup, folder, closing)
        scene = Scene(stack, closing.enter_context(httpx2.Client(base_url=stack.url, timeout=30)))
        campaign = Campaign(scene, seed, patience_seconds)
        rounds = deal(kinds, faults, random.Random(seed))
        campaign.run(rounds, lambda news: print(f"{folder.name}: {news}"))
    return Outcome(campaign.counts, campaign.tally, campaign.findings, stack.disks.are_real)


def describe(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """A fault counts in each stage that it hit: a worker's own, or all that were under way."""
    tally: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for outcome in outcomes:
        for name, stages in outcome.tally.items():
            tally[name] += stages
    columns = ("all", *STAGES)
    yield f"| Fault | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}"
    for name, stages in [*sorted(tally.items()), ("Total", sum(tally.values(), Counter()))]:
        yield f"| {name} | {' | '.join(str(stages[column]) for column in columns)} |"
    counts = sum((outcome.counts for outcome in outcomes), Counter())
    yield ", ".join(f"{count} {name}" for name, count in counts.most_common())
    are_real = all(outcome.had_real_disks for outcome in outcomes)
    yield f"Full disks were {'real' if are_real else 'a limit on the size of files'}."
    for outcome in outcomes:
        for check, findings in outcome.findings.items():
            yield f"FAILED: {check}, {len(findings)} time(s)"
            yield from (f"  {finding[:1000]}" for finding in findings[:10])
