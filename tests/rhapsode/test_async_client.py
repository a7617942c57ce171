import asyncio
import inspect

import httpx2
import pytest

from rhapsode import ApiError, AsyncClient, Client
from tests.support.harness import lines


@pytest.fixture
def run(service):
    """Runs `scenario(client)`. The service's responses pass through `meddle` on their way back."""

    def run(scenario, meddle=None):
        api = httpx2.ASGITransport(service.http.app)

        async def handle(request):
            response = await api.handle_async_request(request)
            return await meddle(request, response) if meddle else response

        async def main():
            transport = httpx2.MockTransport(handle)
            async with AsyncClient("http://localhost", transport=transport) as client:
                return await scenario(client)

        return asyncio.run(main())

    return run


def test_it_has_every_method_of_the_client():
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if not name.startswith("_"):
            twin = getattr(AsyncClient, name, None)
            assert twin is not None, f"Add a line for {name} to AsyncClient."
            assert twin.__wrapped__ is method
            yields = "Iterator" in str(inspect.signature(method).return_annotation)
            assert inspect.isasyncgenfunction(twin) == yields


def test_a_batch_is_sent_listed_and_downloaded(run, service, tmp_path):
    (tmp_path / "b.csv").write_text("text\nHello.\n")

    async def scenario(client):
        batch = await client.create_batch(title="Tonight", size=22)
        book = await client.submit_book(tmp_path / "b.csv", batch=batch.id)
        await asyncio.gather(*(client.submit(text, batch=batch.id) for text in lines(21)))
        await client.submit("Not in the batch.")
        with pytest.raises(TimeoutError):
            await client.wait_for_batch(batch.id, timeout=0.01)
        await asyncio.to_thread(service.finish_everything)
        assert (await client.wait_for_batch(batch.id)).counts.succeeded == 22
        assert len([job async for job in client.jobs(batch=batch.id)]) == 22
        return book.id, await client.download(await client.job(book.id), tmp_path / "out")

    job_id, paths = run(scenario)
    assert {path.name: path.read_bytes() for path in paths} == service.files(job_id)


def test_it_retries_under_one_key_and_raises_the_same_errors(run, tmp_path):
    losses = iter([True, True])

    async def lose(request, response):
        if next(losses, False):
            raise httpx2.ReadError("cut")
        return response

    async def scenario(client):
        batch = await client.create_batch()
        assert [each.id async for each in client.batches()] == [batch.id]
        with pytest.raises(ApiError, match="no job"):
            await client.download_report("job_0", tmp_path / "out" / "report.csv")

    run(scenario, lose)
    assert list((tmp_path / "out").iterdir()) == []


def test_calls_wait_side_by_side_and_a_cancelled_one_leaves_no_file(run, tmp_path):
    waiting = asyncio.Queue()

    async def hang(request, response):
        waiting.put_nowait(request)
        await asyncio.Event().wait()

    async def scenario(client):
        paths = [tmp_path / "out" / f"{number}.csv" for number in range(50)]
        calls = asyncio.gather(*(client.download_report("job_0", path) for path in paths))
        for _ in paths:
            await waiting.get()
        calls.cancel()
        with pytest.raises(asyncio.CancelledError):
            await calls

    run(scenario, hang)
    assert list((tmp_path / "out").iterdir()) == []
