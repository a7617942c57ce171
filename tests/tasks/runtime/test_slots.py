from collections import Counter
from types import SimpleNamespace

import pytest

from configs.errors import SetupError
from tasks.runtime.slots import plan_slots, usable_workers

GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000", "pod/app/cpu.max": "max 100000"}, 4),
        ("0::/", {"memory.max": 3 * GIB}, 2),
        ("0::/", {"memory.max": GIB // 4}, 1),
        (
            "3:cpu,cpuacct:/x",
            {"cpu,cpuacct/cpu.cfs_quota_us": 200, "cpu,cpuacct/cpu.cfs_period_us": 100},
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 16),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 6 * GIB}, 5),
    ],
)
def test_workers_fit_the_containers_limits(tmp_path, monkeypatch, membership, files, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=64 * GIB))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_workers(1024, tmp_path) == expected


@pytest.mark.parametrize(
    ("device", "count", "alone", "expected"),
    [
        ("cpu", 0, False, {}),
        ("cpu", 2, False, {"cpu": 2, "cpu.slow": 1, "cpu.plan-slow": 1, "cpu.plan": 1}),
        ("cpu", 9, True, {"cpu": 9, "cpu.slow": 3, "cpu.plan-slow": 3, "cpu.plan": 1}),
        (
            "cuda:1",
            None,
            False,
            {"cuda": 1, "cpu": 1, "cpu.slow": 1, "cpu.plan-slow": 1, "cpu.plan": 1},
        ),
        ("cuda:1", None, True, {"cuda": 1}),
    ],
)
def test_one_command_starts_all_that_a_job_needs(settings, device, count, alone, expected):
    slots = plan_slots(settings, device, count, alone=alone)
    assert Counter(slot.queue for slot in slots) == expected


def test_an_unknown_device_is_refused(settings):
    with pytest.raises(SetupError, match="no device 'gpu'"):
        plan_slots(settings, "gpu")
