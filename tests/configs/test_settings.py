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
