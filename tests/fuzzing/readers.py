"""Fuzzes the readers, and saves each input that crashes one or is slow.

python -m tests.fuzzing.readers --cases 2000 [--first 0] [--repeats 20000] [KIND...]
"""

import argparse
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from tests.fuzzing.samples import samples
from tests.fuzzing.targets import case, is_accepted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(samples()))
    parser.add_argument("--cases", type=int, default=1000, help="Of each kind.")
    parser.add_argument("--first", type=int, default=0, help="The first case's seed.")
    parser.add_argument("--repeats", type=int, default=300, help="Raise it to find what is slow.")
    parser.add_argument("--slow", type=float, default=2, help="In seconds of CPU.")
    options, folder, found = parser.parse_args(), Path(mkdtemp(prefix="fuzzing-")), {}
    for kind in options.kinds:
        outcomes = Counter()
        for seed in range(options.first, options.first + options.cases):
            (name, content), started = case(kind, seed, options.repeats), time.process_time()
            try:
                outcome = "accepted" if is_accepted(kind, name, content) else "refused"
                seconds = time.process_time() - started
                fault = f"seed {seed} took {seconds:.1f} s" if seconds > options.slow else None
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                outcome, fault = "crashed", f"{type(error).__name__} at {frame[0]}:{frame[1]}"
            outcomes[outcome] += 1
            if fault and fault not in found:
                found[fault] = folder / f"{kind}-{seed}-{name}"
                found[fault].write_bytes(content)
                print(f"{found[fault]}: {fault}", flush=True)
        print(f"{kind}: {dict(outcomes)}", flush=True)
    if not found:
        folder.rmdir()
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
