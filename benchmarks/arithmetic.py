"""Measures a core's arithmetic limit: multiply-adds on registers alone, in a loop of nothing else.

A multiplication and an addition count as two operations. Time is the thread's CPU time.
"""

import time

from benchmarks.common import describe_machine
from models.compiled.bfloat16 import AVX512_BF16, is_faster_here, pairs_times_plus
from models.compiled.dsl import Code, Index, Pointer, Vector
from models.compiled.jit import kernel
from models.compiled.memory import address_of, aligned
from models.compiled.targets import Target, usable_targets

SUMS = 12  # Enough that none waits for the one before, and few enough for AVX2's registers.
TURNS, TRIES = 5_000_000, 20


def multiply_add(code: Code, in_pairs: bool, numbers: Pointer, turns: Index) -> None:
    step = pairs_times_plus if in_pairs else Vector.times_plus
    factor, other = numbers[0], numbers[code.lanes]
    sums = [code.variable() for _ in range(SUMS)]
    for index, total in enumerate(sums):
        total[0] = numbers[index * code.lanes]
    for _ in code.range(turns):
        for total in sums:
            total[0] = step(factor, other, total[0])
    for index, total in enumerate(sums):
        numbers[index * code.lanes] = total[0]


def limit(target: Target) -> float:
    """In operations a second, at the best of several short tries."""
    in_pairs = target == AVX512_BF16
    run = kernel(multiply_add, target, in_pairs).call
    numbers, seconds = aligned(SUMS, target.lanes), []
    for _ in range(TRIES):
        numbers[:] = 0.5
        started = time.thread_time()
        run(address_of(numbers), TURNS)
        seconds.append(time.thread_time() - started)
    return (4 if in_pairs else 2) * numbers.size * TURNS / min(seconds)


def main() -> None:
    print(describe_machine())
    for target in (AVX512_BF16,) * is_faster_here() + usable_targets():
        print(f"{target.name}: {limit(target) / 1e9:.0f} GFLOP/s a core")


if __name__ == "__main__":
    main()
