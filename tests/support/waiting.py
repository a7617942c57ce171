import threading
import time

# Only there to end a test that hangs. No test passes or fails on speed.
PATIENCE_SECONDS = 400


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {condition}"
        time.sleep(0.05)
    return result


def when_watched(service, action):
    """Acts once a request is waiting on the job."""

    def run():
        until(lambda: service.http.app.state.watcher._waiters)
        action()

    thread = threading.Thread(target=run)
    thread.start()
    return thread
