import re

import pytest

from configs.errors import SetupError
from configs.loading import load_settings
from models.catalog import Catalog


def load(tmp_path, text="", **environ):
    (tmp_path / "c.yaml").write_text(text)
    return load_settings(tmp_path / "c.yaml", environ)


def test_the_environment_beats_the_file_which_beats_the_defaults(tmp_path):
    settings = load(
        tmp_path,
        "work: {lease_seconds: 5, max_attempts: 9}",
        RHAPSODE_WORK__LEASE_SECONDS="7",
        RHAPSODE_DATABASE_URL="",
        RHAPSODE_API_KEY="not a setting",
    )
    work = settings.work
    assert (work.lease_seconds, work.max_attempts, work.batch_seconds) == (7, 9, 1)
    assert settings.database_url is None


@pytest.mark.parametrize(
    ("text", "environ", "says"),
    [
        ("wrok: 1", {}, "wrok in"),
        ("work: {lease: 1}", {}, "work.lease in"),
        ("work: [", {}, "not valid YAML"),
        ("- a", {}, "key: value"),
        ("default_model: x", {}, "default_model is 'x'"),
        ("", {"RHAPSODE_DATABSE_URL": "x"}, "RHAPSODE_DATABSE_URL: there is no such setting"),
        ("", {"RHAPSODE_NO__SUCH": "x"}, "RHAPSODE_NO__SUCH: there is no such setting"),
        ("", {"RHAPSODE_WORK__MAX_ATTEMPTS": "many"}, "RHAPSODE_WORK__MAX_ATTEMPTS: Input should"),
        ("", {"RHAPSODE_BROKER_URL": "localhost"}, "redis://host:6379/0"),
        ("", {"RHAPSODE_STORAGE_URL": "/data"}, "s3://bucket/prefix"),
        ("", {"RHAPSODE_ENGINES__PIPER__DEVICES": "[cpu]"}, "as JSON"),
        ("engines: {piper: {options: {voice: x}}}", {}, "engines.piper.options.voice: there is no"),
        ("engines: {piper: {options: {voices_dir: /no/such}}}", {}, "/no/such is not a folder"),
        ("engines: {piper: {devices: [xpu]}}", {}, "cannot run on xpu"),
        ("engines: {x: {entry: 'no.such:Entry'}}", {}, "engines.x.entry: cannot import"),
        ("engines: {x: {entry: 'os:getcwd'}}", {}, "subclass"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, environ, says):
    with pytest.raises(SetupError, match=re.escape(says)):
        Catalog(load(tmp_path, text, **environ))


@pytest.mark.parametrize("url", ["mysql://me:hunter2@db/x", "postgresql://me:hunter2/x@db/x"])
def test_a_wrong_url_does_not_show_its_password(tmp_path, url):
    with pytest.raises(SetupError, match="RHAPSODE_DATABASE_URL") as caught:
        load(tmp_path, RHAPSODE_DATABASE_URL=url)
    assert "hunter2" not in str(caught.value)


def numbers_in(values, path=()):
    for key, value in values.items():
        if isinstance(value, dict):
            yield from numbers_in(value, (*path, key))
        elif type(value) in (int, float):
            yield (*path, key)


@pytest.mark.parametrize("word", ["off", "Off", "no", "false", "never", "null", ".inf"])
def test_off_means_no_limit(tmp_path, word):
    limits = f"{{job_days: {word}, cache_gb: {word}, gc_minutes: {word}}}"
    from_file = load(tmp_path, f"retention: {limits}\nquota: {{queued_jobs: {word}}}")
    from_variables = load(
        tmp_path,
        "retention: {job_days: 1, cache_gb: 1}",
        **{f"RHAPSODE_RETENTION__{name}": word for name in ("JOB_DAYS", "CACHE_GB", "GC_MINUTES")},
        RHAPSODE_QUOTA__QUEUED_JOBS=word,
    )
    assert from_file == from_variables
    retention = from_file.retention
    assert {retention.job_days, retention.cache_gb, retention.gc_minutes} == {None}
    assert from_file.quota.queued_jobs is None


def test_no_boolean_passes_for_any_number(tmp_path):
    values = load(tmp_path, "retention: {job_days: 1, cache_gb: 1}").model_dump()
    paths = list(numbers_in(values))
    assert len(paths) > 30
    for path in paths:
        text = "".join(f"{{{key}: " for key in path) + "on" + "}" * len(path)
        with pytest.raises(SetupError, match=re.escape(".".join(path))):
            Catalog(load(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "environ", "says"),
    [
        ("pauses: {scene: off}", {}, "pauses.scene in"),
        ("webhooks: {retry_seconds: [5, no]}", {}, "webhooks.retry_seconds in"),
        ("fetch: {allow: [no]}", {}, "fetch.allow in"),
        ("work: {stall_seconds: .inf}", {}, "work.stall_seconds in"),
        ("owner_quotas: {a: {queued_jobs: yes}}", {}, "owner_quotas.a.queued_jobs in"),
        ("", {"RHAPSODE_PROOF": '{"retakes": false}'}, "proof.retakes in"),
        (
            "engines: {piper: {platforms: {cpu: {options: {loaded_voices: on}}}}}",
            {},
            "engines.piper.platforms.cpu.options.loaded_voices",
        ),
    ],
)
def test_what_only_resembles_a_number_is_refused(tmp_path, text, environ, says):
    with pytest.raises(SetupError, match=re.escape(says)):
        Catalog(load(tmp_path, text, **environ))


def test_a_leading_zero_does_not_make_a_number_octal(tmp_path):
    assert load(tmp_path, "retention: {job_days: 030}").retention.job_days == 30
    with pytest.raises(SetupError, match="gc_minutes"):
        load(tmp_path, "retention: {gc_minutes: 1:30}")


@pytest.mark.parametrize(
    ("text", "environ", "says"),
    [
        ("retention: {job_days: 9}\nwork: {}\nretention: {}", {}, "'retention'.*line 3"),
        ("retention:\n  job_days: 90\n  job_days: 1", {}, "'job_days'.*line 3"),
        ("", {"RHAPSODE_RETENTION": '{"job_days": 9, "job_days": 1}'}, "RETENTION.*'job_days'"),
        ("owner_quotas: {acme: {queued_jobs: 1}, Acme: {}}", {}, "owner_quotas.*'acme'"),
    ],
)
def test_a_key_given_twice_is_refused(tmp_path, text, environ, says):
    with pytest.raises(SetupError, match=f"(?s){says}"):
        load(tmp_path, text, **environ)


def test_a_key_may_override_what_an_anchor_brings(tmp_path):
    text = "owner_quotas: {a: &a {queued_jobs: 1, queued_hours: 2}, b: {<<: *a, queued_jobs: 3}}"
    quota = load(tmp_path, text).quota_of("b")
    assert (quota.queued_jobs, quota.queued_hours) == (3, 2)


def test_a_variable_overrides_an_owner_in_any_letter_case(tmp_path):
    variable = {"RHAPSODE_OWNER_QUOTAS__ACME__QUEUED_JOBS": "5"}
    settings = load(tmp_path, "owner_quotas: {Acme: {queued_jobs: 1, queued_hours: 2}}", **variable)
    quota = settings.quota_of("acme")
    assert (quota.queued_jobs, quota.queued_hours) == (5, 2)


@pytest.mark.parametrize("service", ["RHAPSODE", "RHAPSODE_API", "RHAPSODE_S3_GATEWAY"])
def test_the_variables_of_a_kubernetes_service_are_ignored(tmp_path, service):
    links = {
        "SERVICE_HOST": "10.0.0.7",
        "SERVICE_PORT": "8000",
        "SERVICE_PORT_HTTP_METRICS": "8000",
        "PORT": "tcp://10.0.0.7:8000",
        "PORT_8000_TCP": "tcp://10.0.0.7:8000",
        "PORT_8000_TCP_PROTO": "tcp",
        "PORT_8000_TCP_PORT": "8000",
        "PORT_53_UDP_ADDR": "10.0.0.7",
    }
    variables = {f"{service}_{name}": value for name, value in links.items()}
    assert load(tmp_path, **variables) == load(tmp_path)
    for typo in ("RHAPSODE_STORAGE_URI", "RHAPSODE_WORK_LEASE_SECONDS", "RHAPSODE_PORT"):
        with pytest.raises(SetupError, match=f"{typo}: there is no such setting"):
            load(tmp_path, **variables | {typo: "8000"})
