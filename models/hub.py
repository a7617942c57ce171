"""Files from the Hugging Face hub, through its standard cache."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from tqdm import tqdm

from models.errors import ModelUnavailableError
from models.hub_checksums import drop_if_damaged

Report = Callable[[str, float | None], None]
"""Says what a slow step is doing and, if known, what fraction of it is done."""


def quietly(_description: str, _fraction: float | None) -> None:
    """A `Report` that tells nobody."""


def cached_file(repository: str, name: str, revision: str = "main") -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, name, revision=revision)
    return Path(found) if isinstance(found, str) and not drop_if_damaged(Path(found)) else None


def cached_versions(repository: str, name: str) -> list[Path]:
    """The file at every commit that the cache has."""
    from huggingface_hub import constants

    snapshots = Path(
        constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots"
    )
    return [commit / name for commit in snapshots.glob("*") if (commit / name).is_file()]


def commit_of(path: Path) -> str:
    """The commit that a cached file at the top of its repository belongs to."""
    return path.parent.name


def download(
    repository: str,
    name: str,
    revision: str = "main",
    report: Report = quietly,
    *,
    again: bool = False,
    only_ask: bool = False,
) -> Path:
    """With `only_ask`, the hub is asked whether it has the file, and nothing is fetched."""
    from huggingface_hub import hf_hub_download

    with _downloading(repository, name, f"Downloading {Path(name).name}", report) as bar:
        path = hf_hub_download(
            repository,
            name,
            revision=revision,
            force_download=again,
            dry_run=only_ask,
            tqdm_class=bar,
        )
        if not isinstance(path, str):
            return Path(path.local_path)
        _check([Path(path)], report)
    return Path(path)


def whole_model(name: str, revision: str, report: Report) -> Path:
    """The folder of that name, or else the repository's files. Once all are here, they stay as
    they are: weights that followed the hub would change a voice in the middle of a book."""
    from huggingface_hub import snapshot_download

    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise ModelUnavailableError(f"There is no folder {name}. Put the model's files there.")
        return Path(name)
    with suppress(OSError, ValueError):  # Some are missing, or the name is no repository's.
        folder = Path(snapshot_download(name, revision=revision, local_files_only=True))
        _check(folder.rglob("*"), report)
        return folder
    # Its bars grow as files are begun, so no fraction of theirs would be true.
    with _downloading(
        name, "the model", f"Downloading {name}", lambda text, _: report(text, None)
    ) as bar:
        folder = Path(snapshot_download(name, revision=revision, tqdm_class=bar))
        _check(folder.rglob("*"), report)
    return folder


def _check(paths: Iterable[Path], report: Report) -> None:
    if damaged := [
        path.name
        for path in list(paths)
        if drop_if_damaged(path, partial(report, f"Checking {path.name}", None))
    ]:
        raise ValueError(f"{damaged[0]} arrived damaged")


@contextmanager
def _downloading(
    repository: str, name: str, description: str, report: Report
) -> Iterator[type[Any]]:
    """Gives the class of a progress bar that reports."""
    from huggingface_hub import constants

    # Its advice on tokens, at every download, would bury our own messages.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    furthest = 0.0

    class Reporter(tqdm):  # type: ignore[type-arg]
        def __init__(self, items: Any = None, *, total: int | None = None, **options: Any) -> None:
            super().__init__(items, disable=True, total=total, initial=options.get("initial", 0))

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest  # A download may have two bars: bytes received, and bytes written.
            self.n += n or 0
            furthest = max(furthest, min(self.n / self.total, 1) if self.total else 0)
            report(description, furthest)

    locks = Path(constants.HF_HUB_CACHE) / ".locks"
    lock = FileLock(locks / hashlib.sha256(f"{repository}/{name}".encode()).hexdigest())
    try:
        # The hub's own lock waits in silence, which a watchdog would take for a hang.
        with acquire(lock, while_waiting=lambda: report(description, None)):
            yield Reporter
    except Exception as error:  # It raises its own errors, the system's and its HTTP client's.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise ModelUnavailableError(
            f"Cannot download {name} from {repository} on Hugging Face: {cause}. "
            "Check the network, HF_ENDPOINT and HF_HUB_OFFLINE, then retry."
        ) from error


def acquire(
    lock: BaseFileLock, while_waiting: Callable[[], None]
) -> AbstractContextManager[object]:
    """`while_waiting` is called every second."""
    while True:
        try:
            return lock.acquire(timeout=1)
        except Timeout:
            while_waiting()
