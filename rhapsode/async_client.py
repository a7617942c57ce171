"""The client for asyncio.

Each method runs `Client`'s own code in a greenlet, which yields to the event loop whenever that
code waits for the network. So a call needs no thread, and can be cancelled.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import IO, Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2
from greenback import await_, with_portal_run_sync

from rhapsode.client import DEFAULT_URL, PATIENCE_SECONDS, Client
from rhapsode.connection import BadResponseError, Connection

P = ParamSpec("P")
T = TypeVar("T")


class _AsyncConnection(Connection):
    _http_class = httpx2.AsyncClient

    def close(self) -> None:
        await_(self._http.aclose())

    def sleep(self, seconds: float) -> None:
        await_(asyncio.sleep(seconds))

    def run_blocking(self, function: Callable[[], T]) -> T:
        return await_(asyncio.to_thread(function))

    def _request(self, method: str, path: str, **request: Any) -> httpx2.Response:
        response: httpx2.Response = await_(self._http.request(method, path, **request))
        return response

    def _save(self, path: str, file: IO[bytes]) -> None:
        async def save() -> None:
            async with self._http.stream("GET", path) as response:
                if not response.is_success:
                    await response.aread()
                    raise BadResponseError(response)
                async for chunk in response.aiter_bytes():
                    file.write(chunk)

        await_(save())


class _GreenletClient(Client):
    _connection_class = _AsyncConnection


def _awaited(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await with_portal_run_sync(lambda: method(self._client, *args, **kwargs))

    return call


def _iterated(
    method: Callable[Concatenate[Client, P], Iterator[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncIterator[T]]:
    @wraps(method)
    async def iterate(
        self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncIterator[T]:
        items = await with_portal_run_sync(lambda: method(self._client, *args, **kwargs))
        while (item := await with_portal_run_sync(lambda: next(items, None))) is not None:
            yield item

    return iterate


class AsyncClient:
    """It has the methods of `Client`. Await each, or use `async for` where that one yields."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        api_key: str | None = None,
        *,
        patience_seconds: float = PATIENCE_SECONDS,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        options: dict[str, Any] = {"patience_seconds": patience_seconds, "transport": transport}
        self._client = _GreenletClient(url, api_key, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    close = _awaited(Client.close)
    submit = _awaited(Client.submit)
    submit_book = _awaited(Client.submit_book)
    preview_book = _awaited(Client.preview_book)
    book = _awaited(Client.book)
    job = _awaited(Client.job)
    poll = _awaited(Client.poll)
    outputs = _iterated(Client.outputs)
    wait = _awaited(Client.wait)
    jobs = _iterated(Client.jobs)
    dismiss = _awaited(Client.dismiss)
    cancel = _awaited(Client.cancel)
    park = _awaited(Client.park)
    retry = _awaited(Client.retry)
    delete = _awaited(Client.delete)
    download = _awaited(Client.download)
    download_output = _awaited(Client.download_output)
    report = _awaited(Client.report)
    download_report = _awaited(Client.download_report)
    download_metadata_sheet = _awaited(Client.download_metadata_sheet)
    flagged = _iterated(Client.flagged)
    review = _awaited(Client.review)
    create_batch = _awaited(Client.create_batch)
    batch = _awaited(Client.batch)
    batches = _iterated(Client.batches)
    batch_entries = _iterated(Client.batch_entries)
    download_batch = _awaited(Client.download_batch)
    download_summary = _awaited(Client.download_summary)
    wait_for_batch = _awaited(Client.wait_for_batch)
    change_batch = _awaited(Client.change_batch)
    report_refusal = _awaited(Client.report_refusal)
    cancel_batch = _awaited(Client.cancel_batch)
    retry_batch = _awaited(Client.retry_batch)
    delete_batch = _awaited(Client.delete_batch)
    projects = _iterated(Client.projects)
    project = _awaited(Client.project)
    change_project = _awaited(Client.change_project)
    delete_project = _awaited(Client.delete_project)
    estimate_project = _awaited(Client.estimate_project)
    render_project = _awaited(Client.render_project)
    replace_manuscript = _awaited(Client.replace_manuscript)
    export_project = _awaited(Client.export_project)
    chapters = _iterated(Client.chapters)
    lines = _iterated(Client.lines)
    line = _awaited(Client.line)
    line_history = _awaited(Client.line_history)
    change_line = _awaited(Client.change_line)
    add_line = _awaited(Client.add_line)
    remove_line = _awaited(Client.remove_line)
    split_line = _awaited(Client.split_line)
    merge_line = _awaited(Client.merge_line)
    revert_line = _awaited(Client.revert_line)
    conflicts = _iterated(Client.conflicts)
    dismiss_conflict = _awaited(Client.dismiss_conflict)
    script = _awaited(Client.script)
    audition = _awaited(Client.audition)
    search = _iterated(Client.search)
    speakers = _awaited(Client.speakers)
    change_speaker = _awaited(Client.change_speaker)
    word = _awaited(Client.word)
    fix_word = _awaited(Client.fix_word)
    overview = _awaited(Client.overview)
    checks = _awaited(Client.checks)
    dismiss_check = _awaited(Client.dismiss_check)
    restore_check = _awaited(Client.restore_check)
    add_note = _awaited(Client.add_note)
    resolve_note = _awaited(Client.resolve_note)
    sign_off = _awaited(Client.sign_off)
    withdraw_sign_off = _awaited(Client.withdraw_sign_off)
    store_lexicon = _awaited(Client.store_lexicon)
    lexicons = _iterated(Client.lexicons)
    lexicon = _awaited(Client.lexicon)
    change_lexicon = _awaited(Client.change_lexicon)
    delete_lexicon = _awaited(Client.delete_lexicon)
    add_voice = _awaited(Client.add_voice)
    voices = _awaited(Client.voices)
    voice = _awaited(Client.voice)
    correct_voice = _awaited(Client.correct_voice)
    refit_voice = _awaited(Client.refit_voice)
    withdraw_voice = _awaited(Client.withdraw_voice)
    delete_voice = _awaited(Client.delete_voice)
