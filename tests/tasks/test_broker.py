import json
import signal
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from kombu import Consumer, pools

from configs.errors import SetupError
from configs.loading import load_settings
from tasks.broker import wakeup_pipe
from tasks.broker.celery_app import WORK_TASK, create_celery
from tasks.broker.dispatcher import BrokerUnavailableError, Dispatcher
from tasks.maintenance.reconciler import reconcile_once
from tests.support.harness import book_of, lines
from tests.support.servers import TlsRedis
from tests.support.waiting import until

on_every_broker = pytest.mark.parametrize(
    "backend", ["embedded", "fakeredis", "redis"], indirect=True
)
on_redis = pytest.mark.parametrize("backend", ["redis"], indirect=True)


def take_message(settings, queue):
    with create_celery(settings).connection_for_read() as connection:
        return connection.default_channel.basic_get(queue, no_ack=True)


@on_every_broker
def test_a_queue_holds_one_message_however_much_is_submitted(service):
    dispatcher = service.backends.dispatcher
    assert dispatcher.depth("cpu") == 0
    service.book(book_of(*lines(200)))
    service.say("And a sentence.")
    assert (dispatcher.depth("cpu"), dispatcher.depth("cuda")) == (1, 0)


@on_every_broker
def test_a_message_is_json_and_names_no_job(service, settings):
    service.say("Hello.", device="cuda")
    message = take_message(settings, "cuda")
    assert (message.headers["task"], message.content_type) == (WORK_TASK, "application/json")
    assert json.loads(message.body)[:2] == [[], {}]
    assert take_message(settings, "cuda") is None


@on_every_broker
def test_a_lost_message_is_sent_again_only_while_there_is_work(service, settings):
    service.say("Hello.")
    take_message(settings, "cpu")
    reconcile_once(service.backends)
    assert service.backends.dispatcher.depth("cpu") == 1
    service.finish_everything()
    take_message(settings, "cpu")
    reconcile_once(service.backends)
    assert service.backends.dispatcher.depth("cpu") == 0


@on_redis
def test_a_job_is_accepted_while_redis_is_down(service, redis_server):
    service.say("Before.")
    with redis_server.down():
        service.say("During.")
        ready = service.http.get("/readyz")
        assert (ready.status_code, ready.json()["status"]) == (200, "degraded")
        assert "broker" in ready.json()["message"]
    reconcile_once(service.backends)
    assert redis_server.client.llen("cpu") == 1


def test_a_damaged_embedded_broker_is_replaced(service, settings):
    (settings.home / "run/broker.db").write_bytes(b"not a database" * 100)
    service.say("Hello.")
    reconcile_once(service.backends)
    assert service.backends.dispatcher.depth("cpu") == 1


@on_redis
def test_a_frozen_redis_does_not_block_for_ever(backends, redis_server):
    backends.dispatcher.wake(["cpu"])
    redis_server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(BrokerUnavailableError):
            backends.dispatcher.depth("cpu")
    finally:
        redis_server.process.send_signal(signal.SIGCONT)
    assert backends.dispatcher.depth("cpu") == 1


def test_readiness_does_not_wait_for_a_broker_that_hangs(service, monkeypatch):
    released, asked = threading.Event(), []
    monkeypatch.setattr(Dispatcher, "depth", lambda *given: asked.append(given) or released.wait())
    for _ in range(2):
        assert service.http.get("/readyz").json()["status"] == "degraded"
    assert len(asked) == 1
    released.set()
    until(lambda: service.http.get("/readyz").json()["status"] == "ok")


def test_the_certificate_of_redis_is_verified():
    def settings_for(url):
        return load_settings(environ={"RHAPSODE_BROKER_URL": url})

    def wake(url):
        pools.reset()  # kombu would reuse a connection that has other TLS options.
        with closing(Dispatcher(create_celery(settings_for(url)))) as dispatcher:
            dispatcher.wake(["cpu"])
            return dispatcher.depth("cpu")

    with TlsRedis() as redis:
        trusted = f"{redis.url}?ssl_ca_certs={redis.certificate}"
        for url in (redis.url, trusted.replace("127.0.0.1", "localhost")):
            with pytest.raises(BrokerUnavailableError, match=r"ssl_ca_certs=.*ssl_cert_reqs=none"):
                wake(url)
        reader = create_celery(settings_for(redis.url)).connection_for_read()
        with reader, pytest.raises(reader.connection_errors, match="CERTIFICATE_VERIFY_FAILED"):
            reader.channel()
        assert wake(trusted) == wake(f"{redis.url}?ssl_cert_reqs=none") == 1
        with pytest.raises(SetupError, match="ssl_cert_reqs"):
            wake(f"{redis.url}?ssl_cert_reqs=false")


def test_an_idle_consumer_of_the_embedded_broker_is_woken(backends, settings, monkeypatch):
    readable, select = [], wakeup_pipe.select.select

    def send_meanwhile(pipes, *others):
        readable.append(select(pipes, [], [], 0)[0])
        backends.dispatcher.wake(["cpu"])
        readable.append(select(pipes, [], [], 0)[0])

    monkeypatch.setattr(wakeup_pipe, "select", SimpleNamespace(select=send_meanwhile))
    app, heard = create_celery(settings), []
    with (
        app.connection_for_read() as connection,
        Consumer(connection, app.amqp.queues["cpu"], on_message=heard.append),
    ):
        with pytest.raises(TimeoutError):
            connection.drain_events()
        connection.drain_events()
    assert ([len(pipes) for pipes in readable], len(heard)) == ([0, 1], 1)


def test_a_file_in_a_pipes_place_is_polled_past_and_left_alone(tmp_path):
    (pipe := tmp_path / "cpu.pipe").touch()
    with wakeup_pipe.listening(pipe) as wait:
        wakeup_pipe.notify(pipe)
        wait(10**6)
    assert pipe.read_bytes() == b""
