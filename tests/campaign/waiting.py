"""Nothing waits for a fixed time. It waits for as long as the deployment gets on with something."""

import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from store.errors import StoreUnavailableError

P = ParamSpec("P")
T = TypeVar("T")


class GivenUpError(Exception):
    """Nothing has moved for too long, or the run has been interrupted."""


class Waiting:
    def __init__(self) -> None:
        self.given_up = threading.Event()

    def sleep(self, seconds: float) -> None:
        if self.given_up.wait(seconds):
            raise GivenUpError

    def until(self, condition: Callable[[], T | None], seconds: float = 0.05) -> T:
        while not (result := self.through_outages(condition)):
            self.sleep(seconds)
        return result

    def through_outages(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            try:
                return action(*args, **kwargs)
            except StoreUnavailableError:
                self.sleep(0.2)
