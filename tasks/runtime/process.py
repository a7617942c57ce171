"""A worker process, as the pool starts it: Celery in one thread, the heartbeat in the main one.

Its orders come as one line of JSON on standard input. When that closes, the launcher has finished
or died, and the worker stops.
"""

import json
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

from configs.devices import PROOFS_LANE, TRANSCRIBER, VOICES_LANE, device_type_of
from configs.errors import SetupError
from configs.importing import quick_imports
from configs.logs import start_logging
from configs.settings import Settings
from models.errors import ModelUnavailableError
from store.errors import StoreUnavailableError
from store.scheduling.fair_share import queues_with_work
from store.workers import WorkerRecord
from tasks.backends import Backends, open_backends
from tasks.broker.celery_app import WORK_TASK, create_celery
from tasks.maintenance.schedule import Chore
from tasks.membership import CHECK_SECONDS, Membership, machine_id
from tasks.runtime.heartbeat import Heartbeat, StalledError, exit_if_the_interpreter_hangs
from tasks.runtime.pool import STOP_GRACE_SECONDS
from tasks.runtime.preload import preload_voice
from tasks.runtime.slots import PreloadHint, Slot
from tasks.runtime.worker import Worker

TICK_SECONDS = 0.25
PROOFS_CHECK_SECONDS = 1
NICENESS = 10  # On a machine that it shares with them, the API and the stores come first.

log = logging.getLogger(__name__)


def main() -> int:
    stop = threading.Event()
    # The pool reads one line from this: empty once we are ready, or else why we cannot start.
    # A second line may name a lane for it to start.
    verdict = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    orders = json.loads(sys.stdin.readline())
    if orders["hint"] is None:  # A command's own workers have no other clients to make way for.
        os.nice(NICENESS)
    start_logging(orders["settings"]["log_format"])
    threading.Thread(target=_stop_with_launcher, daemon=True).start()
    slot = Slot(**orders["slot"])
    try:
        backends = open_backends(Settings.model_validate(orders["settings"]), "worker")
        membership = backends.membership
        _wait_to_match_the_deployment(membership)
        worker = Worker(backends, _describe(slot, orders["slot_id"], backends))
        worker.warm_up()
        if orders["hint"] and not slot.is_lane:
            preload_voice(backends.settings, worker.models, PreloadHint(**orders["hint"]))
        heartbeat = Heartbeat(backends, worker)
        # Until now there was nothing to tidy, and a long download should not delay the end.
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        heartbeat.register()
    except (SetupError, ModelUnavailableError, StoreUnavailableError) as error:
        print(" ".join(str(error).split()), file=verdict, flush=True)
        return os.EX_TEMPFAIL if isinstance(error, StoreUnavailableError) else os.EX_CONFIG
    threading.Thread(target=worker.look_for_work_until_stopped, daemon=True).start()
    checks = Chore(membership.check, CHECK_SECONDS)
    threading.Thread(target=checks.repeat_until, args=[stop], daemon=True).start()
    exit_if_the_interpreter_hangs(backends.settings.work.stall_seconds)
    # Celery is slow to start, and work that is claimed meanwhile needs its heartbeat.
    consumer = threading.Thread(target=_run_celery, args=[backends, worker], daemon=True)
    consumer.start()
    threading.Thread(target=_report_to_pool, args=[verdict, backends, worker], daemon=True).start()
    log.info("Worker %s is ready on queue %s.", worker.record.id, worker.record.queue)
    try:
        # If it no longer matches, it ends, and its replacement waits until it does.
        while consumer.is_alive() and not stop.wait(TICK_SECONDS) and not membership.problem:
            if worker.has_lost_its_device and not worker.attempts:
                break
            heartbeat.tick()
            worker.unload_if_idle()
    except StalledError:
        return os.EX_SOFTWARE
    heartbeat.sign_off(STOP_GRACE_SECONDS)
    membership.leave()
    return os.EX_OK


def _report_to_pool(pipe: IO[str], backends: Backends, worker: Worker) -> None:
    """Report that we are ready. A voices lane then waits to call for the proofing lane, which
    costs its machine no process until there is something to proof."""
    queue = worker.record.queue
    with suppress(BrokenPipeError), pipe:
        print(file=pipe, flush=True)
        if not (queue.endswith(VOICES_LANE) and TRANSCRIBER in worker.record.engines):
            return
        lane = device_type_of(queue) + PROOFS_LANE
        while True:
            with suppress(StoreUnavailableError):
                if not worker.is_draining and lane in queues_with_work(backends.db):
                    break
            time.sleep(PROOFS_CHECK_SECONDS)
        print(lane, file=pipe)


def _describe(slot: Slot, slot_id: str, backends: Backends) -> WorkerRecord:
    host, pid = socket.gethostname(), os.getpid()
    engines = slot.serves(backends.settings, backends.catalog)
    return WorkerRecord(
        f"{host}-{pid}-{secrets.token_hex(3)}",
        host,
        machine_id(),
        pid,
        slot.device,
        slot.queue,
        engines,
        slot_id,
    )


def _wait_to_match_the_deployment(membership: Membership) -> None:
    """The worker is not registered meanwhile, so no job is routed to it."""
    if membership.problem is None:
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while not membership.may_work():
            time.sleep(CHECK_SECONDS)
    except KeyboardInterrupt:
        membership.leave()
        os._exit(os.EX_OK)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _run_celery(backends: Backends, worker: Worker) -> None:
    with quick_imports():
        controller = _celery_controller(backends, worker)
    controller.start()


def _celery_controller(backends: Backends, worker: Worker) -> Any:
    app = create_celery(backends.settings)

    @app.task(name=WORK_TASK)  # type: ignore[untyped-decorator]
    def work() -> None:
        worker.work()

    # In Celery's own thread. CUDA cannot start in a forked child, and the end of a task in another
    # thread is noticed only by polling.
    return app.WorkController(
        hostname=worker.record.id,
        queues=[worker.record.queue],
        pool="solo",
        concurrency=1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        ready_callback=lambda _consumer: backends.dispatcher.wake([worker.record.queue]),
    )


def _stop_with_launcher() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
