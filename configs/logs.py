import logging
from pathlib import Path

_OUR_PACKAGES = ("rhapsode", "service", "tasks", "models", "store")


def start_logging(file: Path | None = None) -> None:
    """Our own news and libraries' warnings, to the file or else to standard error."""
    logging.basicConfig(
        filename=file, format="%(asctime)s %(levelname)s [%(process)d] %(message)s", force=True
    )
    logging.captureWarnings(True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
