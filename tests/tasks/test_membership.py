"""Which processes may take work. Each `start` stands for one process, and `check` for its timer."""

import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import text, update

from configs.errors import SetupError
from configs.loading import load_settings
from rhapsode.cli.diagnosis import diagnose
from store import deployment
from store.tables.deployment import deployment as record_table
from store.tables.deployment import processes
from tasks import membership
from tasks.backends import open_backends
from tasks.maintenance.garbage_collection import collect_garbage
from tests.support.harness import Harness
from tests.support.tone import ToneEntry


@pytest.fixture
def start(environment, backend, tmp_path):
    def start_one(role, storage="audio", **variables):
        if backend != "servers":
            variables["RHAPSODE_STORAGE_URL"] = (tmp_path / storage).as_uri()
        elif storage != "audio":
            variables["RHAPSODE_STORAGE_URL"] = f"{environment['RHAPSODE_STORAGE_URL']}-{storage}"
        settings = load_settings(environ=environment | variables)
        return running.enter_context(closing(open_backends(settings, role)))

    with ExitStack() as running:
        yield start_one


def problem(backends):
    return str(backends.membership.check() or "")


def render(backends, words="Hello."):
    service = Harness(backends)
    job_id = service.say(words)
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"
    return job_id


@pytest.fixture
def api(start):
    """An API process whose deployment has some audio."""
    render(backends := start("api"))
    return backends


@pytest.mark.parametrize("backend", ["embedded", "servers"], indirect=True)
def test_another_storage_is_refused_in_every_role_and_left_unmarked(api, start):
    for role in ("api", "worker", "command"):
        astray = start(role, "elsewhere")
        assert "storage is not the deployment's" in problem(astray)
        assert problem(start(role)) == ""
    assert list(astray.blobs.list_under("databases")) == []
    assert [(each.role, each.count) for each in api.membership.refusals()] == [
        ("api", 1),
        ("worker", 1),
    ]
    with pytest.raises(SetupError, match="RHAPSODE_STORAGE_URL"):
        collect_garbage(astray)


def test_an_api_with_another_storage_touches_no_job_and_says_why(api, start, tmp_path):
    job_id = render(api)
    astray = Harness(start("api", "elsewhere"))
    job, [name] = f"/v1/jobs/{job_id}", Harness(api).files(job_id)
    astray.become("guest")
    ready = astray.http.get("/readyz")
    refused = astray.http.post("/v1/jobs", json={"input": "Hello."})
    for response in (ready, refused):
        assert response.status_code == 503
        assert "storage is not the deployment's" in response.text
        assert str(tmp_path) not in response.text
    astray.become("local", is_admin=True)
    for method, path in [
        ("GET", f"{job}/outputs/{name}"),
        ("DELETE", job),
        ("POST", "/admin/jobs"),
    ]:
        assert astray.http.request(method, path).status_code == 503
    assert str(tmp_path / "elsewhere") in astray.http.get("/admin").text


def test_doctor_names_its_own_mismatch_and_those_of_others(api, start):
    def findings(backends):
        found = diagnose(backends.settings.model_copy(update={"asr": silent}))
        return [(each.level, each.message) for each in found if each.subject == "deployment"]

    silent = api.settings.asr.model_copy(update={"mode": "off"})
    astray = start("worker", "elsewhere", RHAPSODE_RETENTION__JOB_DAYS="1")
    [mine, other, advice] = findings(astray)
    assert (mine[0], other[0], advice[0]) == ("fault", "fault", "warning")
    assert "This machine would take no work" in mine[1]
    assert "1 worker on" in other[1]
    assert advice[1].endswith("in retention.job_days.")
    assert [level for level, _ in findings(api)] == ["ok", "fault"]


def test_a_worker_that_starts_first_does_not_choose_the_storage(start):
    early = start("worker", "elsewhere")
    assert problem(early) == ""
    worker, service = Harness(early).worker(), Harness(start("api"))
    job_id = service.say("Hello.")
    worker.work()
    assert service.job(job_id)["status"] == "queued"


def test_a_deployment_with_no_audio_may_start_again_with_another_storage(start):
    start("api").close()
    assert problem(start("api", "elsewhere")) == ""


def test_moved_storage_is_accepted_and_the_old_copy_is_then_refused(api, start, tmp_path):
    straggler = start("worker")
    api.close()
    shutil.copytree(tmp_path / "audio", tmp_path / "moved")
    assert problem(start("command", "moved")) == problem(straggler) == ""
    moved = start("api", "moved")
    assert problem(moved) == problem(start("worker", "moved")) == ""
    assert "not the deployment's" in problem(straggler)
    moved.close()
    assert "not the deployment's" in problem(start("api"))


def test_an_outdated_copy_does_not_take_over(api, start, tmp_path):
    shutil.copytree(tmp_path / "audio", tmp_path / "backup")
    render(api, "Newer.")
    api.close()
    assert "lacks the newest audio" in problem(start("api", "backup"))
    assert problem(start("api")) == ""


@pytest.mark.parametrize("role", ["api", "worker"])
def test_another_path_to_the_storage_is_confirmed_and_a_copy_is_not(api, start, tmp_path, role):
    (tmp_path / "mount").symlink_to(tmp_path / "audio")
    shutil.copytree(tmp_path / "audio", tmp_path / "copy")
    mounted, copied = start(role, "mount"), start(role, "copy")
    assert "not been confirmed" in problem(mounted)
    assert "not been confirmed" in problem(copied)
    assert problem(api) == problem(mounted) == ""
    assert "not the deployment's" in problem(copied)

    shutil.copytree(tmp_path / "audio", tmp_path / "copy", dirs_exist_ok=True)
    assert problem(copied)
    assert problem(api) == problem(mounted) == ""
    assert "not the deployment's" in problem(copied)


def test_lost_storage_waits_to_be_adopted(api, start, tmp_path):
    shutil.rmtree(tmp_path / "audio")
    assert "emptied or replaced" in problem(api)
    api.close()
    restarted = start("api")
    assert "rhapsode adopt" in problem(restarted)
    assert start("command").membership.adopt() is False
    assert problem(restarted) == ""
    restarted.close()
    (tmp_path / "audio").rename(tmp_path / "moved")
    render(start("api", "moved"))


def test_a_database_with_no_record_takes_the_storage_that_has_its_audio(api, start):
    api.close()
    with api.db.write() as tx:
        tx.execute(record_table.delete())
    for role in ("worker", "api"):
        assert "none of the audio" in problem(start(role, "elsewhere"))
    assert problem(start("worker")) == problem(start("api")) == ""


@pytest.fixture(params=["version", "revision of tone"])
def change(request, monkeypatch):
    """Makes the processes that start after this call differ, and returns in what."""

    def make():
        if request.param == "version":
            monkeypatch.setattr(membership, "version", lambda _: "99.0")
        else:
            monkeypatch.setattr(ToneEntry, "revision", "new")
        return request.param

    return make


def test_new_processes_wait_until_the_old_api_stops(api, start, change):
    old_worker = start("worker")
    name = change()
    new_api, new_worker = start("api"), start("worker")
    for each in (new_api, new_worker, start("command")):
        assert f"Its {name} is not the deployment's" in problem(each)
    api.close()
    assert problem(new_worker)
    assert problem(start("command")) == ""
    assert problem(new_api) == problem(new_worker) == ""
    assert problem(old_worker)


def test_adopting_switches_over_while_the_old_api_runs(api, start, change):
    change()
    new_api = start("api")
    assert start("command").membership.adopt() is True
    assert problem(api)
    assert problem(api), "It took the deployment back."
    assert problem(new_api) == ""


def test_other_settings_and_further_engines_may_differ(api, start, environment):
    further = environment["RHAPSODE_ENGINES__TONE"]
    for role in ("api", "worker"):
        other = start(role, RHAPSODE_ENGINES__MORE=further, RHAPSODE_PAUSES__SCENE="9")
        assert problem(other) == problem(api) == ""


def test_a_killed_api_holds_nothing_back(api, start, change):
    with subprocess.Popen(["true"]) as ended:
        pass
    with api.db.write() as tx:
        tx.execute(update(processes).values(pid=ended.pid))
    change()
    assert problem(start("api")) == ""


def test_of_two_apis_that_start_together_only_one_is_accepted(start, monkeypatch):
    save, first = deployment.save_if_unchanged, []

    def save_second(*arguments):
        monkeypatch.setattr(deployment, "save_if_unchanged", save)
        first.append(start("api"))
        return save(*arguments)

    monkeypatch.setattr(deployment, "save_if_unchanged", save_second)
    assert "not the deployment's" in problem(start("api", "elsewhere"))
    assert problem(first[0]) == ""


def test_a_process_stops_when_a_later_version_migrates_the_database(api):
    with api.db.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "Its schema is not" in problem(api)
