"""What the client retries, with a proxy in front of the service."""

import httpx2
import pytest

from rhapsode import ApiError, Client, UnreachableError, connection

TIMED_OUT = httpx2.Response(504, text="<html>Gateway Time-out</html>")


@pytest.fixture
def pauses(monkeypatch):
    """Lists the client's pauses, which then take no time."""
    taken = []
    clock = type("Clock", (), {"sleep": taken.append, "monotonic": lambda: sum(taken)})
    monkeypatch.setattr(connection, "time", clock)
    return taken


@pytest.fixture
def client_with(service, pauses):
    """The service handles every request, but the first responses are replaced by these."""

    def make(*replacements):
        left = iter(replacements)

        def handle(request):
            real = service.http.request(
                request.method, str(request.url), content=request.read(), headers=request.headers
            )
            replacement = next(left, None)
            if isinstance(replacement, Exception):
                raise replacement
            return replacement or httpx2.Response(real.status_code, content=real.content)

        return Client(transport=httpx2.MockTransport(handle))

    return make


@pytest.mark.parametrize(
    "failures",
    [
        [TIMED_OUT, TIMED_OUT],
        [httpx2.Response(502, json={"message": "Bad gateway"})],
        [httpx2.Response(503)],
        [httpx2.Response(524)],
        [httpx2.ReadTimeout("timed out")],
        [httpx2.ReadError("cut"), httpx2.ConnectError("restarting")],
    ],
    ids=str,
)
def test_a_first_request_that_may_have_arrived_is_retried_under_its_key(
    client_with, tmp_path, failures
):
    (tmp_path / "b.csv").write_text("text\nHello.\n")
    client = client_with(*failures)
    job = client.submit_book(tmp_path / "b.csv")
    assert [each.id for each in client.jobs()] == [job.id]


def test_giving_up_says_that_the_job_may_exist(client_with, pauses):
    with pytest.raises(UnreachableError, match=r"504.*may have been carried out.*jobs list"):
        client_with(*[TIMED_OUT] * 99).submit("Hello.")
    assert 100 < sum(pauses) <= 120


def test_a_wrong_address_fails_at_once(client_with, pauses):
    for failure in (httpx2.ConnectError("refused"), httpx2.Response(404)):
        with pytest.raises(UnreachableError, match="Check the URL"):
            client_with(failure).submit("Hello.")
    assert pauses == []


def test_a_proxys_size_limit_is_named_and_not_retried(client_with, pauses):
    client = client_with(None, httpx2.Response(413))
    list(client.jobs())
    with pytest.raises(UnreachableError, match="size"):
        client.submit("Hello.")
    assert pauses == []


def test_retry_after_is_honoured(client_with, pauses):
    client_with(httpx2.Response(429, headers={"Retry-After": "7"})).submit("Hello.")
    assert pauses == [7]


def test_a_deletion_whose_response_is_lost_succeeds(client_with, service):
    job_id = service.say("Hello.")
    service.finish_everything()
    client_with(TIMED_OUT).delete(job_id)
    with pytest.raises(ApiError, match="no job"):
        client_with().delete(job_id)
