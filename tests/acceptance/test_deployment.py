"""Real processes that differ from their deployment."""

import shutil

import httpx2

from rhapsode import Client
from tests.support.waiting import PATIENCE_SECONDS, until


def test_a_worker_without_the_storage_takes_no_work_and_everything_says_why(shell, tmp_path):
    storage = {"RHAPSODE_STORAGE_URL": (tmp_path / "audio").as_uri()}
    api = shell.start("serve", "--port", "0", "--workers", "0", **storage)
    with Client(api.url) as client:
        job = client.submit("Hello.")
        astray = shell.start("worker", "--device", "cpu", "--workers", "1")
        assert "RHAPSODE_STORAGE_URL" in astray.says("takes no work.*|is ready")[0]

        reason = "storage is not the deployment"
        until(lambda: reason in httpx2.get(f"{api.url}/readyz").json().get("message", ""))
        for page in ("/admin", "/admin/workers", "/v1/workers"):
            assert reason in httpx2.get(api.url + page).text
        assert reason in shell.run("worker", "--check", status=1).stderr
        assert reason in shell.run("gc", status=1).stderr
        assert client.job(job.id).status == "queued"

        shell.start("worker", "--device", "cpu", "--workers", "1", **storage)
        [file] = client.download(client.wait(job.id, timeout=PATIENCE_SECONDS), tmp_path / "out")
        assert file.stat().st_size > 44
        astray.process.terminate()
        astray.ends_with(0)
        assert httpx2.get(f"{api.url}/readyz").json() == {"status": "ok"}


def test_a_running_service_stops_when_its_storage_is_lost_and_goes_on_once_it_is_adopted(shell):
    api = shell.start("serve", "--port", "0", "--workers", "1")
    api.says('is ready on queue cpu\\."')
    shell.run("say", "Hello.", "-o", "before.wav")
    shutil.rmtree(shell.folder / "home/data/blobs")
    until(lambda: httpx2.get(f"{api.url}/readyz").status_code == 503)
    api.says("Replacing cpu worker")
    assert "rhapsode adopt" in shell.run("say", "Hello.", "-o", "no.wav", status=1).stderr

    assert "voices must be added again" in shell.run("adopt").stderr
    until(lambda: httpx2.get(f"{api.url}/readyz").status_code == 200)
    shell.run("say", "Hello.", "-o", "after.wav")
    assert (shell.folder / "after.wav").read_bytes() == (shell.folder / "before.wav").read_bytes()
