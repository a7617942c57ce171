"""Loads the voice that a command is about to ask for, while that command's API is starting."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from configs.settings import Settings
from models.catalog import Catalog
from models.hub import quietly
from tasks.runtime.slots import PreloadHint
from tasks.stages.common.loaded_models import LoadedModels

log = logging.getLogger(__name__)


def preload_voice(settings: Settings, models: LoadedModels, hint: PreloadHint) -> None:
    """Load the hinted voice if that is quick.

    A download or a large model waits for the job, which shows its progress and may turn out to be
    cached.
    """
    try:
        with _offline():
            # A catalog of its own, so that the worker's does not remember the hub as out of reach.
            entry, voice = Catalog(settings).choose_voice(hint.model, hint.voice)
            if not entry.needs and entry.name in models.names:
                models.engine(entry.name, quietly).load(voice.name, voice.fingerprint, quietly)
    except Exception as error:  # If it matters, the job meets it too, and reports it.
        log.debug("No voice was loaded ahead: %s", error)


@contextmanager
def _offline() -> Iterator[None]:
    from huggingface_hub import constants

    before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = before
