"""The locks on a home, and the private socket of whoever runs its service."""

import hashlib
import json
import os
import shutil
import socket
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from configs.settings import Settings

MAX_SOCKET_PATH_BYTES = 100  # Linux allows 107, and macOS 103.


@dataclass(frozen=True)
class Holder:
    pid: int
    socket_path: str
    settings_digest: str
    stores_digest: str


class Home:
    def __init__(self, settings: Settings) -> None:
        self.settings_digest = _digest(settings.model_dump_json())
        self.stores_digest = _digest(f"{settings.database_url} {settings.storage_url}")
        self.has_own_stores = bool(settings.database_url or settings.storage_url)
        self._run = settings.folder("run")
        self._notice = self._run / "service.json"
        self._held = ExitStack()

    def try_to_hold(self, role: Literal["service", "workers"]) -> bool:
        """Try to take the role's lock.

        Each role has its own, since a service may have no workers.
        """
        lock = FileLock(self._run / f"{role}.lock", thread_local=False)
        try:
            self._held.enter_context(lock.acquire(blocking=False))
        except Timeout:
            return False
        return True

    def listen(self) -> socket.socket:
        """Open the socket, in a folder closed to other users, and say where it is."""
        path = self._run / "service.sock"
        if len(os.fsencode(path)) > MAX_SOCKET_PATH_BYTES:
            path = Path(tempfile.mkdtemp(prefix="rhapsode-")) / path.name
            self._held.callback(shutil.rmtree, path.parent, ignore_errors=True)
        path.unlink(missing_ok=True)
        listener = self._held.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        self._held.callback(path.unlink, missing_ok=True)
        self._notice.write_text(
            json.dumps(
                asdict(Holder(os.getpid(), str(path), self.settings_digest, self.stores_digest))
            )
        )
        self._held.callback(self._notice.unlink, missing_ok=True)
        return listener

    def answering_holder(self) -> Holder | None:
        try:
            holder = Holder(**json.loads(self._notice.read_text()))
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(holder.socket_path)
        except (OSError, ValueError):
            return None
        return holder

    def close(self) -> None:
        self._held.close()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
