"""What the pool makes of a worker that cannot start. The workers here are shell scripts."""

import os
import subprocess
from contextlib import closing

import pytest

from configs.errors import SetupError
from tasks.runtime.pool import WorkerPool
from tasks.runtime.slots import Slot
from tests.support.waiting import until

READY = "read orders; echo; read end"


@pytest.mark.parametrize("status", [os.EX_TEMPFAIL, os.EX_CONFIG])
def test_an_outage_is_sat_out_once_another_worker_has_started(settings, monkeypatch, status):
    scripts = {"cpu": [READY], "cpu.slow": [f"read orders; echo Broken.; exit {status}", READY]}
    popen = subprocess.Popen

    def start(command, **options):
        return popen(["sh", "-c", scripts[command[-1]].pop(0)], **options)

    def attend(pool, process, slot, slot_id, attend=WorkerPool._attend):
        if slot.queue == "cpu.slow":
            until(lambda: pool._stores_have_answered)
        return attend(pool, process, slot, slot_id)

    monkeypatch.setattr("tasks.runtime.pool.subprocess.Popen", start)
    monkeypatch.setattr("tasks.runtime.pool.RESTART_AFTER_FAILED_START_SECONDS", 0)
    monkeypatch.setattr(WorkerPool, "_attend", attend)
    with closing(WorkerPool(settings, [Slot("cpu", queue) for queue in scripts])) as pool:
        until(lambda: pool._failure or not scripts["cpu.slow"])
        if status == os.EX_TEMPFAIL:
            pool.check()
        else:
            with pytest.raises(SetupError, match="Broken"):
                pool.check()
