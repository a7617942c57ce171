import time

# Only there to end a test that hangs. No test passes or fails on speed.
PATIENCE_SECONDS = 400


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {condition}"
        time.sleep(0.05)
    return result
