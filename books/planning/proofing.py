"""Decides which of a job's engines Whisper listens to."""

from collections.abc import Iterable
from typing import Any

from books.context import Context
from books.errors import InvalidRequestError
from configs.devices import TRANSCRIBER
from models.asr.checkpoint import can_proof
from models.catalog.entry import Entry
from models.extras import ADD_TORCH
from models.text.script import Diagnostics
from store.workers import live_workers


def proofed_engines(
    context: Context, entries: Iterable[Entry[Any]], asked: bool | None, diagnostics: Diagnostics
) -> list[str]:
    settings = context.settings
    mode = settings.proof.mode
    if asked is False or (asked is None and mode == "off"):
        return []
    names = [e.name for e in entries if asked or mode == "always" or e.can_lose_its_place]
    if not names or can_proof(settings):
        return names
    is_off = "off" in (mode, settings.asr.mode)
    if not is_off and any(TRANSCRIBER in worker.engines for worker in live_workers(context.db)):
        return names
    why = (
        f"{'proof' if mode == 'off' else 'asr'}.mode is off in the settings."
        if is_off
        else f"Whisper is not installed on any worker. {ADD_TORCH}"
    )
    if not asked:
        diagnostics.warn(f"This job is not proof-listened: {why}")
        return []
    # With a shared broker, the worker that has it may only be restarting.
    if is_off or settings.broker_url is None:
        raise InvalidRequestError(
            f"This job cannot be proof-listened: {why}", param="proof", code="proof_unavailable"
        )
    diagnostics.warn(why)
    return names
