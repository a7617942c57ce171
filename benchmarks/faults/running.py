"""One run, from starting the deployment to what it found."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import httpx2

from benchmarks.faults.campaign import Campaign
from benchmarks.faults.kinds import Kind, deal
from benchmarks.faults.scene import STAGES, Scene
from benchmarks.faults.stack import Setup, Stack

PATIENCE_SECONDS = 300


def run_campaign(
    setup: Setup,
    folder: Path,
    kinds: Sequence[Kind],
    faults: int,
    seed: int,
    patience_seconds: float = PATIENCE_SECONDS,
    report: Callable[[str], None] = print,
) -> Campaign:
    with ExitStack() as closing:
        stack = Stack(setup, folder, closing)
        scene = Scene(stack, closing.enter_context(httpx2.Client(base_url=stack.url, timeout=30)))
        campaign = Campaign(scene, seed, patience_seconds)
        campaign.run(deal(kinds, faults, random.Random(seed)), report)
    report(f"Full disks were {'real' if stack.disks.are_real else 'a limit on the size of files'}.")
    columns = ("all", *STAGES)
    tally = {kind.name: scene.tally[kind.name] for kind in kinds if scene.tally[kind.name]}
    tally["Total"] = sum(tally.values(), Counter())
    report(f"| Fault | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, counts in tally.items():
        report(f"| {name} | {' | '.join(str(counts[column]) for column in columns)} |")
    for check, findings in campaign.findings.items():
        report(f"FAILED: {check}, {len(findings)} time(s)")
        report("\n".join(f"  {finding[:1000]}" for finding in findings[:10]))
    return campaign
