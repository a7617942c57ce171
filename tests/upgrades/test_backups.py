"""Runs the manual's commands on a service that is full and at work, and opens what they restore."""

import os
import re
import shutil
import subprocess
from contextlib import closing

import pytest

from configs.loading import load_settings
from tasks.backends import open_backends
from tasks.maintenance.garbage_collection import collect_garbage
from tests.support.commands import ROOT
from tests.support.harness import Harness
from tests.support.servers import program
from tests.upgrades import filling


@pytest.fixture
def follow(environment, tmp_path):
    def run(title):
        page = (ROOT / "docs/reference/upgrade.md").read_text()
        commands = re.search(rf"^```sh\n# {title}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]
        env = os.environ | environment | {"RCLONE_CONFIG": os.devnull}
        subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=env, check=True)

    return run


def check_restored(environment, notes, tone):
    with closing(open_backends(load_settings(environ=environment))) as backends:
        restored = Harness(backends)
        with restored.http:
            assert collect_garbage(backends).warnings == []
            filling.check(restored, notes, tone)


def test_a_home_is_restored_elsewhere(ear, service, environment, follow, tone):
    program("sqlite3")
    notes = filling.fill(service, ear)
    follow("Back up a home")
    shutil.rmtree(environment["RHAPSODE_HOME"])
    environment["RHAPSODE_HOME"] += " again"
    follow("Restore a home")
    check_restored(environment, notes, tone)


@pytest.mark.parametrize("backend", ["servers"], indirect=True)
def test_postgresql_and_s3_are_restored_elsewhere(
    ear, service, environment, follow, tone, postgres
):
    program("rclone")
    notes = filling.fill(service, ear)
    follow("Back up PostgreSQL and S3")
    environment["RHAPSODE_DATABASE_URL"] = postgres.new_database()
    environment["RHAPSODE_STORAGE_URL"] += "-again"
    follow("Restore PostgreSQL and S3")
    check_restored(environment, notes, tone)
