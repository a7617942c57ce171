"""Every kind of fault, and the seeded order in which a run deals them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tests.campaign import job_faults as jobs
from tests.campaign import process_faults as processes
from tests.campaign import store_faults as stores
from tests.campaign.scene import Strike
from tests.campaign.stand_ins import CRASH, HANG, SEIZE

FAULTS_PER_ROUND = 50
_SLOW = ("poison", "hub")  # Each lasts for a whole job, so they go first.


@dataclass(frozen=True)
class Kind:
    name: str
    inflict: Callable[[Strike], None]
    weight: float  # Those that cost a start of several processes, or a long wait, are rarer.
    targets: str = ""  # Two faults with a target in common never overlap.
    blows: int = 0  # How many attempts it may rightly cost a job.


_EVERYWHERE = [
    Kind("worker killed", processes.kill_worker, 5, blows=1),
    Kind("launcher killed", processes.kill_launcher, 0.7, "launcher"),
    Kind("API and reconciler killed", processes.kill_api, 2, "api"),
    Kind("API and reconciler frozen", processes.freeze_api, 1, "api"),
    Kind("worker frozen", processes.freeze_worker, 3, blows=1),
    Kind("deploy", processes.deploy, 1, "api launcher"),
    Kind("clock wrong", processes.set_clock_wrong, 3, "clock"),
    Kind("segment crashes once", partial(processes.upset_one_segment, CRASH), 2, "engine", 1),
    Kind("segment hangs once", partial(processes.upset_one_segment, HANG), 0.7, "engine", 1),
    Kind("interpreter hangs once", partial(processes.upset_one_segment, SEIZE), 0.5, "engine", 1),
    Kind("segment always crashes", partial(processes.send_poison, CRASH, "died"), 0.5, "poison"),
    Kind("segment always hangs", partial(processes.send_poison, HANG, "progress"), 0.2, "poison"),
    Kind("duplicate messages", stores.duplicate_messages, 2, "broker"),
    Kind("scratch disk full", partial(stores.fill_disk, "scratch"), 2, "disk"),
    Kind("download broken", stores.break_download, 1, "hub"),
    Kind("receiver failing", stores.fail_receiver, 1, "receiver"),
    Kind("cancel", jobs.cancel, 2),
    Kind("retry", jobs.cancel_and_retry, 3),
    Kind("delete", jobs.delete, 2),
    Kind("gc", jobs.collect, 3),
    *(
        # A lost take can cost one attempt in proofing, and one in assembly.
        Kind(f"{what} {how}", partial(jobs.damage, what, how), weight, blows=blows)
        for what, weight, blows in (
            ("take", 2, 2),
            ("output", 2, 1),
            ("reference", 1, 0),
            ("tokens", 1, 0),
        )
        for how in ("missing", "corrupt")
    ),
]
_SHARED = [
    Kind("Redis flushed", stores.flush_redis, 2, "broker"),
    Kind("Redis restarted", partial(stores.restart_server, "redis"), 2, "broker"),
    Kind("Redis frozen", stores.freeze_redis, 2, "broker"),
    Kind("PostgreSQL restarted", partial(stores.restart_server, "postgres"), 2.5, "database"),
    Kind("S3 down", partial(stores.restart_server, "seaweedfs"), 1, "storage"),
    Kind("S3 slow", partial(stores.upset_s3, "delay_seconds", 1), 2, "storage"),
    Kind("S3 failing", partial(stores.upset_s3, "failing_share", 0.6), 2, "storage"),
]
_EMBEDDED = [
    Kind("broker's file lost", stores.spoil_broker_file, 2, "broker"),
    Kind("broker's file locked", partial(stores.lock_sqlite, "run/broker.db"), 2, "broker"),
    Kind("SQLite locked", partial(stores.lock_sqlite, "data/rhapsode.db"), 2, "database"),
    Kind("SQLite's disk full", partial(stores.fill_disk, "database"), 2, "database disk"),
    Kind("blob disk full", partial(stores.fill_disk, "blobs"), 2, "disk"),
]


def kinds_for(*, is_shared: bool) -> list[Kind]:
    return _EVERYWHERE + (_SHARED if is_shared else _EMBEDDED)


def deal(kinds: Sequence[Kind], count: int, chance: random.Random) -> list[list[Kind]]:
    """In rounds, with every kind once before any comes twice.

    Half of the faults that deal no blow get rounds of their own, in which no attempt may be lost.
    """
    deck = chance.sample(kinds, min(count, len(kinds)))
    deck += chance.choices(kinds, [kind.weight for kind in kinds], k=count - len(deck))
    chance.shuffle(deck)
    piles: tuple[list[Kind], list[Kind]] = [], []
    for kind in deck:
        piles[bool(kind.blows) or chance.random() < 0.5].append(kind)
    rounds = [
        sorted(pile[start : start + FAULTS_PER_ROUND], key=lambda kind: kind.targets not in _SLOW)
        for pile in piles
        for start in range(0, len(pile), FAULTS_PER_ROUND)
    ]
    return chance.sample(rounds, len(rounds))
