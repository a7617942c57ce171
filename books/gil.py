"""Lets the other requests of this process go ahead of a book that is being read and planned.

Python runs one thread at a time. A poll lets go of the interpreter dozens of times, and each time
a busy thread then keeps it for 5 ms, so beside a book polls would queue up for seconds.
"""

import threading
import time

TURN_SECONDS = 0.002
NAP_SECONDS = 0.001
MAX_NAPS = 20  # So that a book moves on however busy the process is.
BUSY_SECONDS = NAP_SECONDS / 20


class _Turn(threading.local):
    began = 0.0  # By this thread's own clock.
    others = 0.0


_turn = _Turn()


def yield_gil() -> None:
    """Call it often in a long computation. It sleeps only while other threads are using the CPU."""
    if time.thread_time() - _turn.began < TURN_SECONDS:
        return
    for _ in range(MAX_NAPS):
        before, _turn.others = _turn.others, time.process_time() - time.thread_time()
        if _turn.others - before < BUSY_SECONDS:
            break
        time.sleep(NAP_SECONDS)
    _turn.began = time.thread_time()
