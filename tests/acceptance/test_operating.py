"""The operator's commands."""

import pytest
from standardwebhooks import Webhook

from configs.errors import SetupError
from rhapsode import ApiError, Client
from rhapsode.cli.diagnosis import diagnose
from rhapsode.cli.operations import _listen
from tests.support.receiver import receiving
from tests.support.servers import Redis
from tests.support.waiting import PATIENCE_SECONDS, until


def test_with_no_key_it_refuses_to_bind_beyond_loopback(monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It tried to."))
    for host in ("0.0.0.0", "::", "", "0", "192.0.2.7"):
        with pytest.raises(SetupError, match="rhapsode keys create"):
            _listen(host, 0, is_keyed=False)


def test_a_keyed_service_from_its_first_key_to_its_last(shell, service):
    shell.env["RHAPSODE_FETCH__ALLOW"] = '["127.0.0.1/32"]'
    created = shell.run("keys", "create", "Acme")
    [key] = created.stdout.splitlines()
    server = shell.start("serve", "--port", "0", "--workers", "1")
    service.http.headers["Authorization"] = f"Bearer {key}"
    with Client(server.url, key) as client, receiving() as receiver:
        job = client.submit("Hello.", webhook_url=receiver.url)
        assert client.wait(job.id, timeout=PATIENCE_SECONDS).status == "succeeded"
        secret = service.http.get("/v1/webhooks/secret").json()["secret"]
        event = Webhook(secret).verify(*until(lambda: receiver.received)[0])
        assert event["data"]["id"] == job.id
        shell.run("say", "Mine.", "-o", "mine.wav")

        [listed] = shell.run("keys", "--json").json
        assert (listed["owner"], listed["ending"]) == ("acme", key[-4:])
        assert "stays closed" in shell.run("keys", "revoke", listed["id"]).stderr
        with pytest.raises(ApiError, match="revoked"):
            client.job(job.id)
    removed = shell.run("gc", "--json", RHAPSODE_RETENTION__JOB_DAYS="0").json
    assert (removed["jobs"], removed["outputs"], removed["takes"]) == (2, 2, 0)


def test_doctor_finds_every_fault_at_once_and_says_how_to_mend_it(shell, postgres):
    blocked = shell.folder / shell.write("a-file", "")
    with Redis() as redis, redis.down():
        doctor = shell.run(
            "doctor",
            "--json",
            status=1,
            RHAPSODE_DATABASE_URL=postgres.url("absent").replace("@", ":hunter2@"),
            RHAPSODE_BROKER_URL=redis.url,
            RHAPSODE_STORAGE_URL=blocked.as_uri(),
            RHAPSODE_ASR__MODEL=str(shell.folder),
            RHAPSODE_ENGINES__TONE__ENTRY="tests.support.tone:UninstalledEntry",
        )
    faults = {each["subject"]: each["message"] for each in doctor.json if each["level"] == "fault"}
    remedies = {
        "database": "RHAPSODE_DATABASE_URL",
        "broker": "RHAPSODE_BROKER_URL",
        "storage": "permissions",
        "models": "pip install",
        "whisper": "config.json",
    }
    assert faults.keys() == remedies.keys()
    assert all(remedy in faults[subject] for subject, remedy in remedies.items()), faults
    assert "hunter2" not in doctor.stdout


@pytest.mark.parametrize("backend", ["embedded", "servers"], indirect=True)
def test_doctor_passes_a_sound_service_and_notices_stuck_work(service, settings):
    service.say("Hello.", device="cuda")
    silent = settings.model_copy(update={"asr": settings.asr.model_copy(update={"mode": "off"})})
    findings = [each for each in diagnose(silent) if each.subject not in ("home", "devices")]
    [stuck] = [finding for finding in findings if finding.level != "ok"]
    assert stuck.level == "warning"
    assert "rhapsode worker --device cuda" in stuck.message
