"""Webhooks, sent to our own receiver and checked with the standard's own verifier."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from sqlalchemy import update
from standardwebhooks import Webhook, WebhookVerificationError

from configs.loading import load_settings
from store import tables
from store.webhooks import claim_due_webhook
from tasks.maintenance.webhooks import SENDERS_PER_OWNER, WebhookSender
from tests.support.harness import LONG_AGO, Harness, book_of
from tests.support.receiver import receiving
from tests.support.waiting import until

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)


@pytest.fixture
def environment(environment):
    return environment | {
        "RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]',
        "RHAPSODE_WEBHOOKS__RETRY_SECONDS": "[100, 1000]",
        "RHAPSODE_WEBHOOKS__TIMEOUT_SECONDS": "300",
    }


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


def send(service):
    """With a new sender each time, as after a restart."""
    for thread in WebhookSender(service.backends).send_due():
        thread.join()


def send_later(service):
    with service.db.write() as tx:
        pending = update(tables.webhooks).where(tables.webhooks.c.due_at.is_not(None))
        tx.execute(pending.values(due_at=LONG_AGO))
    send(service)


def seconds_to_next(service):
    [row] = service.rows(tables.webhooks)
    return (row.due_at - datetime.now(UTC)).total_seconds()


def verifier(service):
    return Webhook(service.http.get("/v1/webhooks/secret").json()["secret"])


def cancelled(service, url):
    job_id = service.say("Hello.", webhook_url=url)
    service.http.post(f"/v1/jobs/{job_id}/cancel")
    return job_id


@on_every_database
def test_each_end_is_announced_once_and_signed(service, receiver):
    hook = {"webhook_url": receiver.url}
    stopped = cancelled(service, receiver.url)
    service.http.post(f"/v1/jobs/{stopped}/cancel")
    deleted = service.say("Never mind.", **hook)
    service.http.delete(f"/v1/jobs/{deleted}")
    good = service.say("Zoë says hello.", metadata={"isbn": "½"}, **hook)
    bad = service.book(book_of("MUTE"), **hook)
    service.say("Nobody is told of this.")
    service.finish_everything()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, [service] * 3))
    send_later(service)
    events = [verifier(service).verify(*sent) for sent in receiver.received]
    assert sorted((event["data"]["id"], event["type"]) for event in events) == [
        (stopped, "job.cancelled"),
        (deleted, "job.cancelled"),
        (good, "job.succeeded"),
        (bad, "job.failed"),
    ]
    data = {event["data"]["id"]: event["data"] for event in events}
    assert data[good]["metadata"] == {"isbn": "½"}
    assert data[bad]["error"] == "There are no sounds for this."
    assert service.job(good)["webhook"]["status"] == "delivered"
    service.become("another")
    with pytest.raises(WebhookVerificationError):
        verifier(service).verify(*receiver.received[0])


@on_every_database
def test_a_job_cannot_end_without_its_announcement(service, receiver, monkeypatch):
    job_id = service.say("Hello.", webhook_url=receiver.url)
    monkeypatch.setattr("store.webhooks.new_id", lambda _prefix: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        service.http.post(f"/v1/jobs/{job_id}/cancel")
    assert service.job(job_id)["status"] == "queued"


@on_every_database
def test_it_backs_off_under_one_id_and_then_gives_up(service, receiver):
    receiver.answers += [(500, {}), (307, {"Location": receiver.url}), (404, {})]
    job_id = cancelled(service, receiver.url)
    send(service), send(service)
    assert len(receiver.received) == 1
    assert 0 < seconds_to_next(service) <= 100
    send_later(service)
    assert 100 < seconds_to_next(service) <= 1000
    send_later(service), send_later(service)
    state = service.job(job_id)["webhook"]
    assert [headers["webhook-id"] for _, headers in receiver.received] == [state["id"]] * 3
    assert (state["status"], state["error"]) == ("failed", "The receiver answered 404.")


def test_a_receiver_can_ask_for_time_or_for_no_more(service, receiver):
    receiver.answers += [(429, {"Retry-After": "3000"}), (410, {})]
    job_id = cancelled(service, receiver.url)
    send(service)
    assert seconds_to_next(service) > 2000
    send_later(service)
    assert service.job(job_id)["webhook"]["status"] == "failed"


def test_one_whose_sender_died_is_sent_again(service, receiver):
    cancelled(service, receiver.url.replace("//", "//ann:p%40ss@"))
    assert claim_due_webhook(service.db, 600, [])
    send(service)
    assert receiver.received == []
    send_later(service)
    [(_, headers)] = receiver.received
    assert headers["Authorization"] == "Basic YW5uOnBAc3M="


def test_a_stalled_receiver_holds_up_only_its_owner(service, receiver):
    for _ in range(SENDERS_PER_OWNER + 2):
        cancelled(service, f"{receiver.url}/stall")
    service.become("another")
    job_id = cancelled(service, receiver.url)
    threads = WebhookSender(service.backends).send_due()
    until(lambda: service.job(job_id)["webhook"]["status"] == "delivered")
    assert sum(row.attempts for row in service.rows(tables.webhooks)) == SENDERS_PER_OWNER + 1
    receiver.released.set()
    for thread in threads:
        thread.join()
    assert len(receiver.received) == SENDERS_PER_OWNER + 3


def test_after_a_rotation_both_secrets_verify_for_a_while(service, receiver):
    old = verifier(service)
    new = Webhook(service.http.post("/v1/webhooks/secret/rotate").json()["secret"])
    cancelled(service, receiver.url), send(service)
    assert old.verify(*receiver.received[0]) == new.verify(*receiver.received[0])
    service.backdate(tables.webhook_secrets.c.previous_until)
    cancelled(service, receiver.url), send(service)
    assert new.verify(*receiver.received[1])
    with pytest.raises(WebhookVerificationError):
        old.verify(*receiver.received[1])


def test_the_address_guard_holds_at_submission_and_at_sending(service, receiver, environment):
    job_id = cancelled(service, receiver.url)
    closed = load_settings(environ=environment | {"RHAPSODE_FETCH__ALLOW": "[]"})
    guarded = Harness(replace(service.backends, settings=closed))
    send(guarded)
    assert "not a public address" in service.job(job_id)["webhook"]["error"]
    for url in (receiver.url, "file:///hook", "hook", "http://", "http://[", "http://\0"):
        error = guarded.http.post("/v1/jobs", json={"input": "Hi.", "webhook_url": url}).json()
        assert error["error"]["param"] == "webhook_url"
    assert receiver.received == []


@pytest.mark.parametrize("field", ["webhook_url", "ref_audio"])
def test_a_port_that_cannot_be_is_refused(use_mimic, service, field):
    answer = service.http.post("/v1/jobs", json={"input": "Hi.", field: "http://127.0.0.1:99999"})
    assert "no port 99999" in answer.json()["error"]["message"]
