"""Faults of the service's own processes."""

import signal

import psutil

from tests.campaign.orders import poisoned
from tests.campaign.scene import STAGES, WORKERS_STAGES, MissedError, Strike, frozen
from tests.campaign.stack import Service

CLOCK_ERRORS_SECONDS = (30, 20 * 60, 3600, 24 * 3600)


def kill_worker(strike: Strike) -> None:
    with strike.frozen_worker() as (worker, _):
        worker.kill()


def freeze_worker(strike: Strike) -> None:
    """It counts only if the worker wakes to find its lease gone."""
    with strike.frozen_worker() as (worker, leases):
        for _ in range(16):
            strike.last(0.25, 0.25)
            if leases.isdisjoint(strike.scene.held_by(worker)):
                strike.last(0, 0.5)
                return
    raise MissedError  # It held a lock that the reconciler needs, or that was down.


def freeze_api(strike: Strike) -> None:
    if not strike.scene.stack.is_listening():
        raise MissedError
    strike.aim()
    with frozen(psutil.Process(strike.scene.stack.api.process.pid)):
        strike.last(1.5, 2)


def kill_api(strike: Strike) -> None:
    """The reconciler and the sender of webhooks are threads of it."""
    _stop(strike, signal.SIGKILL, strike.scene.stack.api)


def kill_launcher(strike: Strike) -> None:
    _stop(strike, signal.SIGKILL, strike.scene.stack.launcher)


def deploy(strike: Strike) -> None:
    _stop(strike, signal.SIGTERM, strike.scene.stack.api, strike.scene.stack.launcher)


def set_clock_wrong(strike: Strike) -> None:
    worker, waiting = strike.chance.choice(strike.aim(WORKERS_STAGES)), strike.scene.waiting
    order = strike.scene.stack.controls / f"clock-{worker.pid}"

    def set_offset(seconds: float) -> None:
        order.write_text(str(seconds))
        waiting.until(lambda: not (order.exists() and worker.is_running()))

    set_offset(strike.chance.choice([-1, 1]) * strike.chance.choice(CLOCK_ERRORS_SECONDS))
    if order.exists():
        raise MissedError
    strike.last(0.5, 2)
    set_offset(0)


def upset_one_segment(mishap: str, strike: Strike) -> None:
    """Once only, so that a later attempt at it works."""
    scene, order = strike.scene, strike.scene.stack.controls / mishap
    strike.aim(["generate"])
    order.touch()
    scene.waiting.until(lambda: not order.exists())


def send_poison(word: str, cause: str, strike: Strike) -> None:
    strike.aim(["generate"])
    strike.scene.visit(poisoned(word, cause))


def _stop(strike: Strike, how: signal.Signals, *services: Service) -> None:
    """Not while they are still starting, when they hold nothing."""
    stack = strike.scene.stack
    processes = [service.process for service in services]
    if stack.api in services and not stack.is_listening():
        raise MissedError
    strike.aim(WORKERS_STAGES if stack.launcher in services else STAGES)
    if any(process.poll() is not None for process in processes):
        raise MissedError
    for process in processes:
        process.send_signal(how)
    strike.scene.waiting.until(lambda: all(each.poll() is not None for each in processes))
