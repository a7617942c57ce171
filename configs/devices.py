from typing import get_args

from rhapsode_schema.options import DeviceType

DEVICE_TYPES: tuple[DeviceType, ...] = get_args(DeviceType)
"""Best first: a job that names no device goes to the first of these with a live worker."""

# Each device type has a queue of its own name. Work that would hold up generation has slow lanes.
CPU = "cpu"
CPU_SLOW = "cpu.slow"  # Assembles long chapters.
# These plan the books that were accepted in the background. A short one never waits for a long one.
CPU_PLAN, CPU_PLAN_SLOW = "cpu.plan", "cpu.plan-slow"
VOICES_LANE = ".voices"  # After a device type's name, this lane prepares voices.
PROOFS_LANE = ".proofs"  # This one proof-listens, so that proofing never waits for a voice's fit.

TRANSCRIBER = "whisper"
"""A proofing lane lists this among its engines, as does the voices lane that can start one."""


def device_type_of(queue: str) -> str:
    return queue.partition(".")[0]
