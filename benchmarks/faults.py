"""Hurts real deployments at random instants, and checks that no job is lost and no byte changed.

python -m benchmarks.faults
python -m benchmarks.faults --stack shared --only "S3 down" --faults 20
python -m benchmarks.faults --sabotage
"""

import argparse
import math
import multiprocessing
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.common import describe_machine
from tests.campaign.kinds import kinds_for
from tests.campaign.orders import FEWEST_ORDERS
from tests.campaign.running import Outcome, describe, run_campaign
from tests.campaign.sabotage import BREAKS
from tests.campaign.stack import Setup

STACKS = ("embedded", "shared")
AT_ONCE = 4  # A deployment mostly waits.
FAULTS_PER_BREAK, PATIENCE_WITH_A_BREAK_SECONDS = 30, 90


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="rhapsode-faults-"))
    print(f"{describe_machine()}. Logs are in {folder}, and stay there if the run fails.")
    has_passed = (_campaign if options.sabotage is None else _sabotage)(options, folder)
    if has_passed:
        shutil.rmtree(folder)
    print("Passed." if has_passed else "Failed.")
    return int(not has_passed)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=STACKS, action="append", help="Default: two of each.")
    parser.add_argument("--faults", type=int, default=520, help="Over all the stacks.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", default=[], metavar="KIND")
    parser.add_argument(
        "--sabotage",
        nargs="*",
        choices=BREAKS,
        metavar="BREAK",
        help="Break the product in these ways, or in each, and expect a check to fail.",
    )
    options = parser.parse_args()
    options.stack = options.stack or STACKS * 2
    for stack in options.stack:
        names = [kind.name for kind in kinds_for(is_shared=stack == "shared")]
        if unknown := set(options.only) - set(names):
            parser.error(f"--stack {stack} has no kind {unknown.pop()!r}, but: {'; '.join(names)}.")
    return options


def _campaign(options: argparse.Namespace, folder: Path) -> bool:
    each = math.ceil(options.faults / len(options.stack))
    outcomes = _side_by_side(
        [
            (Setup(stack == "shared"), folder / f"{stack}-{seed}", each, seed, options.only)
            for seed, stack in enumerate(options.stack, options.seed)
        ]
    )
    print("\n".join(describe(outcomes)))
    return not any(outcome.findings for outcome in outcomes)


def _sabotage(options: argparse.Namespace, folder: Path) -> bool:
    names = options.sabotage or list(BREAKS)
    quick = Setup(False, pace=0.3, orders=FEWEST_ORDERS)
    runs = [
        (replace(quick, sabotage=name), folder / name, FAULTS_PER_BREAK, options.seed,
         [BREAKS[name].kind], PATIENCE_WITH_A_BREAK_SECONDS)
        for name in names
    ]  # fmt: skip
    failed = {name: list(o.findings) for name, o in zip(names, _side_by_side(runs), strict=True)}
    for name, checks in failed.items():
        print(f"{name}: {BREAKS[name].check!r} must fail, and these did: {checks}")
    return all(BREAKS[name].check in checks for name, checks in failed.items())


def _side_by_side(runs: Sequence[tuple[Any, ...]]) -> list[Outcome]:
    with multiprocessing.get_context("fork").Pool(AT_ONCE, _leave_ctrl_c_to_the_parent) as pool:
        outcomes = pool.starmap(run_campaign, runs, chunksize=1)
        pool.close()
        pool.join()
    return outcomes


def _leave_ctrl_c_to_the_parent() -> None:
    """It ends them by SIGTERM, and a second signal would cut their tidying short."""
    signal.signal(signal.SIGINT, lambda *_: None)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(main())
