"""What the tuned engines share: the choice of processor, Winograd's matrices, and the cache."""

import errno
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from huggingface_hub import constants

from models.compiled import disk_cache, winograd
from models.compiled.disk_cache import cached, version_of
from models.compiled.memory import LINE_BYTES, address_of
from models.compiled.serialisation import serialisable
from models.compiled.targets import AVX2, AVX512, usable_targets


@serialisable
class Record:
    label: str
    arrays: list[np.ndarray]


class Maker:
    times = 0

    def __call__(self):
        self.times += 1
        return Record("a", [np.arange(3, dtype=np.uint8), np.arange(1000.0).reshape(10, -1).T])

    def times_after(self, version="1", **options):
        record = cached("name", version, self, **options)
        assert (record.label, record.arrays[1][99, 8]) == ("a", 899)
        return self.times


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path)
    return tmp_path / "rhapsode" / "name"


@pytest.fixture
def maker(folder):
    return Maker()


def test_a_thing_is_made_once_and_its_arrays_start_on_lines(maker):
    assert (maker.times_after(), maker.times_after()) == (1, 1)
    assert not any(address_of(each) % LINE_BYTES for each in cached("name", "1", maker).arrays)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:4000] + b"x" + content[4001:],
        lambda content: content[:4] + b"\x01" + content[5:],
        lambda content: content[:-9],
        lambda content: content[:5],
        lambda content: b"",
        lambda content: pickle.dumps(Maker()()),
    ],
)
def test_a_damaged_file_is_made_again(maker, folder, damage):
    maker.times_after()
    (folder / "1").write_bytes(damage((folder / "1").read_bytes()))
    assert (maker.times_after(), maker.times_after()) == (2, 2)


def test_a_cache_that_cannot_be_written_is_still_read_and_never_needed(maker, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    maker.times_after()
    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(disk_cache, "FileLock", refuse)
    assert [maker.times_after(version) for version in "122"] == [1, 2, 3]


def test_a_full_disk_leaves_no_part_of_a_file(maker, folder, monkeypatch):
    def fill(_, file):
        file.write(b"The start")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(disk_cache, "pack", fill)
    assert maker.times_after() == 1
    assert not list(folder.iterdir())


def test_a_second_worker_says_that_it_waits_and_takes_what_the_first_made(maker):
    making, waiting = threading.Event(), threading.Event()

    def slowly():
        making.set()
        assert waiting.wait(60)
        return maker()

    with ThreadPoolExecutor() as pool:
        first = pool.submit(cached, "name", "1", slowly)
        making.wait()
        assert maker.times_after(while_waiting=waiting.set) == 1
        first.result()


def test_another_users_file_is_not_trusted_as_code(maker, folder, monkeypatch):
    maker.times_after()
    if os.geteuid() == 0:
        os.chown(folder / "1", 1, 1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert (maker.times_after(), maker.times_after(only_own=True)) == (1, 2)


def test_a_new_version_replaces_those_that_are_old(maker, folder, tmp_path):
    for name, text in {"a.py": "1", "b.py": "2"}.items():
        (tmp_path / name).write_text(text)
    old, recent = version_of(tmp_path / "a.py"), version_of(tmp_path / "b.py")
    new = version_of(tmp_path / "b.py", "a newer library")
    assert (maker.times_after(old), maker.times_after(recent)) == (1, 2)
    os.utime(folder / old, (0, 0))
    assert maker.times_after(new) == 3
    assert {path.name for path in folder.iterdir()} == {recent, new}


@pytest.mark.parametrize(("points", "taps"), [(1, 1), (4, 2), (8, 3), (12, 7), (18, 11)])
def test_winograds_matrices_convolve(points, taps):
    inputs, weights = np.split(np.random.default_rng(0).standard_normal(points + taps), [points])
    products = (winograd.powers(points, taps) @ weights) * (winograd.interpolation(points) @ inputs)
    outputs = winograd.powers(points, points - taps + 1).T @ products
    np.testing.assert_allclose(outputs, np.correlate(inputs, weights), atol=1e-3)


@pytest.mark.parametrize(
    ("features", "expected"),
    [(AVX512.features, (AVX512, AVX2)), (AVX2.features, (AVX2,)), (["avx2"], ()), (["neon"], ())],
)
def test_the_processors_features_decide_the_targets(monkeypatch, features, expected):
    binding = pytest.importorskip("llvmlite.binding")
    monkeypatch.setattr(binding, "check_jit_execution", lambda: None)
    monkeypatch.setattr(binding, "get_host_cpu_features", lambda: dict.fromkeys(features, True))
    assert usable_targets.__wrapped__() == expected


def test_without_llvmlite_there_are_no_targets(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    assert usable_targets.__wrapped__() == ()


def test_a_process_that_may_not_make_code_has_no_targets():
    script = """
import ctypes
from models.compiled.targets import usable_targets
PR_SET_MDWE = 65  # What systemd's MemoryDenyWriteExecute sets.
print("old" if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0) else usable_targets())
"""
    if sys.platform != "linux":
        pytest.skip("Only Linux has this switch.")
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    if said == "old\n":
        pytest.skip("Linux has this switch from version 6.3.")
    assert said == "()\n"
