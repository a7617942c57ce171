"""Disks that fill up: real ones where the harness may mount them, and else a limit on files."""

import resource
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

VOLUMES = {"database": "data", "blobs": "data/blobs", "scratch": "scratch"}
ROOMY = "size=2g"


class Disks:
    def __init__(self, home: Path, processes: Callable[[], Sequence[psutil.Process]]) -> None:
        self.are_real = False
        self._home = home
        self._processes = processes

    def mount(self, unmounting: ExitStack) -> None:
        for name in VOLUMES.values():
            folder = self._home / name
            folder.mkdir(parents=True, exist_ok=True)
            self.are_real = _mount("-t", "tmpfs", "-o", ROOMY, "tmpfs", folder)
            if not self.are_real:
                return
            unmounting.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

    @contextmanager
    def full(self, volume: str, spare_bytes: int) -> Iterator[None]:
        folder = self._home / VOLUMES[volume]
        if not self.are_real:  # This limit knows no volumes, so all are full together.
            self._limit_files(spare_bytes)
        while self.are_real and not _shrink(folder, spare_bytes):
            pass
        try:
            yield
        finally:
            if self.are_real:
                _mount("-o", f"remount,{ROOMY}", folder)
            else:
                self._limit_files(resource.RLIM_INFINITY)

    def _limit_files(self, size: int) -> None:
        for _ in range(2):  # The second time finds any child that was being started.
            for process in self._processes():
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def _shrink(folder: Path, spare_bytes: int) -> bool:
    """False if it grew meanwhile."""
    size = max(1, shutil.disk_usage(folder).used + spare_bytes)  # Zero would mean no limit.
    return _mount("-o", f"remount,size={size}", folder)


def _mount(*arguments: str | Path) -> bool:
    return subprocess.run(["mount", *arguments], capture_output=True).returncode == 0
