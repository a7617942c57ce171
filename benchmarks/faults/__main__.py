"""Hurts a real deployment at random instants, and checks that no job is lost and no byte changed.

python -m benchmarks.faults --stack shared --faults 500 --seed 1
python -m benchmarks.faults --sabotage
"""

import argparse
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.common import describe_machine
from benchmarks.faults.kinds import kinds_for
from benchmarks.faults.running import PATIENCE_SECONDS, run_campaign
from benchmarks.faults.sabotage import BREAKS
from benchmarks.faults.stack import Setup

FAULTS_PER_BREAK = 4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=["embedded", "shared"], default="embedded")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", metavar="KIND", help="Deal only this kind.")
    parser.add_argument("--lease", type=float, default=Setup.lease_seconds, metavar="SECONDS")
    parser.add_argument("--patience", type=float, default=PATIENCE_SECONDS, metavar="SECONDS")
    parser.add_argument(
        "--sabotage",
        nargs="*",
        choices=BREAKS,
        metavar="BREAK",
        help="Break the product in these ways, or in each, and expect a check to fail.",
    )
    options = parser.parse_args()
    setup = Setup(options.stack == "shared", options.lease)
    kinds = {kind.name: kind for kind in kinds_for(is_shared=setup.is_shared)}
    if unknown := set(options.only or ()) - set(kinds):
        parser.error(f"There is no kind {unknown.pop()!r}. Choose from: {'; '.join(kinds)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    folder = Path(tempfile.mkdtemp(prefix="rhapsode-faults-"))
    print(f"{describe_machine()}. Logs are in {folder}, and stay there if the run fails.")
    run = partial(run_campaign, seed=options.seed, patience_seconds=options.patience)
    if options.sabotage is None:
        chosen = [kinds[name] for name in options.only or kinds]
        has_passed = not run(setup, folder, chosen, options.faults).findings
    else:
        has_passed = True
        for name in options.sabotage or BREAKS:
            broken, check = replace(setup, sabotage=name), BREAKS[name].check
            chosen = [kinds[BREAKS[name].kind]]
            found = run(broken, folder / name, chosen, FAULTS_PER_BREAK, report=len).findings
            has_passed &= check in found
            print(f"{name}: {check!r} must fail, and these did: {list(found)}")
    if has_passed:
        shutil.rmtree(folder)
    print("Passed." if has_passed else "Failed.")
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
