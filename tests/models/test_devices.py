"""Finding devices, routing to them and sharing their memory. No real accelerator takes part."""

import json
from collections import Counter

import pytest

from configs.errors import SetupError
from configs.loading import load_settings
from models import devices
from models.catalog import Catalog
from models.hub import quietly
from store.workers import mark_dead
from tasks.maintenance.reconciler import reconcile_once
from tasks.runtime.slots import plan_slots
from tasks.stages.common import batch_sizes
from tests.support.families import URI
from tests.support.harness import book_of, lines
from tests.support.hungry import HungryEngine


@pytest.fixture(autouse=True)
def batches(environment, monkeypatch):
    hungry = json.loads(environment["RHAPSODE_ENGINES__TONE"]) | {
        "entry": "tests.support.hungry:HungryEntry",
        "devices": ["cuda", "rocm", "xpu", "mps", "cpu"],
        "platforms": {"xpu": {"batch_size": 2}},
    }
    environment["RHAPSODE_ENGINES__HUNGRY"] = json.dumps(hungry)
    environment["RHAPSODE_ENGINES__GREEDY"] = json.dumps(hungry)
    monkeypatch.setattr(HungryEngine, "batches", [])
    monkeypatch.setattr(devices, "free_memory_mb", lambda device: 1000)
    return HungryEngine.batches


def hire(desk, device):
    desk.hire(device)
    worker = desk.workers[devices.type_of(device)]
    worker.warm_up()
    return worker.models


@pytest.fixture
def torch_sees(monkeypatch):
    import torch

    def sees(device_type, count, hip=None):
        found = device_type and torch.device(device_type)
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: found)
        monkeypatch.setattr(torch.accelerator, "device_count", lambda: count)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch, "cuda", None)  # As on an Intel GPU, any use of it raises.

    return sees


@pytest.mark.parametrize(
    ("seen", "found", "names"),
    [
        ((None, 0), [], []),
        (("cuda", 2), ["cuda:0", "cuda:1"], ["cuda:0", "cuda:1"]),
        (("cuda", 1, "7.0"), ["rocm:0"], ["cuda:0"]),
        (("xpu", 1), ["xpu:0"], ["xpu:0"]),
        (("mps", 1), ["mps:0"], ["mps"]),
    ],
)
def test_each_kind_of_accelerator_is_told_apart(torch_sees, seen, found, names):
    torch_sees(*seen)
    assert devices.visible_accelerators() == found
    assert [devices.torch_name(device) for device in found] == names


def test_a_worker_on_a_device_that_is_not_there_does_not_start(environment, torch_sees, open_desk):
    environment["RHAPSODE_ENGINES__KOKORO__DEVICES"] = '["cuda", "rocm"]'
    torch_sees("cuda", 1, "7.0")
    for absent in ("cuda", "rocm:1"):
        with pytest.raises(SetupError, match=f"no device {absent}: torch sees rocm:0"):
            hire(open_desk(), absent)


def test_half_precision_is_only_for_accelerators():
    import torch

    from models.engines.torch_tools import choose_dtype

    chosen = [choose_dtype("auto", torch.device(d), torch.float16) for d in ("cpu", "xpu", "cuda")]
    assert chosen == [torch.float32, torch.float16, torch.float16]


@pytest.mark.parametrize(
    ("device", "first", "expected"),
    [
        ("auto", "cpu", {"cuda:0": 1, "cuda:1": 1, "cpu": 1, "remote": 4}),
        (None, "cuda", {"cuda:0": 1, "cuda:1": 1, "cpu": 1, "remote": 4}),
        (None, "cpu", {"cpu": 1, "remote": 4}),
        ("cuda", "cpu", {"cuda:0": 1, "cuda:1": 1, "cpu": 1, "remote": 4}),
        ("cuda:1", "cpu", {"cuda:1": 1, "cpu": 1, "remote": 4}),
    ],
)
def test_each_accelerator_gets_one_worker(
    environment, switch_on, monkeypatch, device, first, expected
):
    monkeypatch.setattr("tasks.runtime.slots.detect_accelerators", lambda: ["cuda:0", "cuda:1"])
    monkeypatch.setattr("tasks.runtime.slots.usable_workers", lambda memory_mb: 1)
    environment["RHAPSODE_ENGINES__GREEDY__DEVICES"] = "[]"
    environment["RHAPSODE_ENGINES__HUNGRY__DEVICES"] = json.dumps([first, "cuda"])
    switch_on("fish", "remote", servers=["http://127.0.0.1:1"])
    slots = plan_slots(load_settings(environ=environment), device)
    assert Counter(slot.device for slot in slots if "." not in slot.queue) == expected
    assert {slot.device for slot in slots if slot.queue.endswith(".voices")} >= set(expected) - {
        "cpu"
    }


@pytest.mark.parametrize(
    ("engine", "says"),
    [
        ({"voxcpm2": {"devices": ["xpu"]}}, "voxcpm2.devices: this engine cannot run on xpu"),
        ({"fish": {"devices": ["xpu"]}}, "Choose from: remote"),
        ({"fish": {"devices": ["remote"]}}, "fish.options.servers: name a server"),
        ({"omnivoice": {"devices": ["remote", "cpu"]}}, "Keep either"),
        (
            {
                "omnivoice": {
                    "devices": ["cpu"],
                    "platforms": {"xpu": {"options": {"dtype": "int"}}},
                }
            },
            "omnivoice.platforms.xpu.options.dtype",
        ),
        (
            {
                "omnivoice": {
                    "devices": ["cpu"],
                    "platforms": {"xpu": {"options": {"model": "a/b"}}},
                }
            },
            "same weights",
        ),
    ],
)
def test_settings_that_cannot_work_are_refused_at_start_up(engine, says):
    with pytest.raises(SetupError, match=says):
        Catalog(load_settings(environ={"RHAPSODE_ENGINES": json.dumps(engine)}))


def test_a_job_goes_to_its_own_device_or_the_best_alive(switch_on, server, open_desk, batches):
    switch_on("voxtral", "remote", servers=[server.url])
    desk = open_desk()
    for device in ("mps", "xpu:0", "rocm:1"):
        assert hire(desk, device).names == ["greedy", "hungry"]
    rows = "text,model\n" + "".join(f"{line},hungry\n" for line in lines(9)) + "Far.,voxtral\n"
    desk.audio(desk.book(rows))
    desk.audio(desk.book(book_of(*lines(3, "Row")), model="hungry", device="xpu"))
    assert batches == [("rocm:1", 8), ("rocm:1", 1), ("xpu:0", 2), ("xpu:0", 1)]
    assert server.inputs == ["Far."]
    waiting = desk.book(book_of("Wait."), model="hungry", device="cuda")
    assert "a cuda worker that serves hungry" in waiting["waiting_for"]
    stranded = desk.service.say("Move.", model="hungry")
    mark_dead(desk.service.db, [desk.workers.pop("rocm").record.id])
    reconcile_once(desk.service.backends)
    desk.audio(desk.finish(stranded))
    assert batches[4:] == [("xpu:0", 1)]


def test_out_of_memory_halves_the_batch_until_it_has_gone_well(desk, batches, tone, monkeypatch):
    models = hire(desk, "cuda:0")
    monkeypatch.setattr(HungryEngine, "room", 3)
    monkeypatch.setattr(batch_sizes, "BATCHES_BEFORE_GROWING", 3)
    desk.audio(desk.book(book_of(*lines(15)), model="hungry"))
    assert [size for _, size in batches] == [8, 4, 2, 2, 2, 2, 2, 2, 3]
    assert tone.spoken == lines(15)
    assert "greedy" not in models.names


def test_a_text_that_fits_in_no_memory_fails_alone(desk, frozen_heap):
    hire(desk, "cuda:0")
    job = desk.book("chapter,text\nA,Fine.\nB,HUGE\nC,Good.\n", model="hungry")
    assert "ran out of memory on cuda:0 with this text alone" in job["error"]["message"]
    assert len(job["outputs"]) == 2


def test_torchs_own_errors_are_known_for_what_they_are():
    import torch

    with pytest.raises(RuntimeError) as on_the_cpu:
        torch.empty(2**60, dtype=torch.uint8)
    assert devices.is_out_of_memory(on_the_cpu.value)
    assert devices.is_out_of_memory(torch.OutOfMemoryError("CUDA out of memory."))
    assert not devices.is_out_of_memory(ValueError("The server is out of memory"))


def test_models_are_unloaded_when_memory_is_short_or_they_are_idle(desk, monkeypatch):
    models = hire(desk, "cuda:0")
    models.engine("hungry", quietly)
    for is_short, idle_seconds, left in [
        (False, 899, ["greedy", "tone", "hungry"]),
        (True, 0, ["greedy", "tone", "hungry"]),
        (True, 10, ["tone", "hungry"]),
        (False, 900, ["tone"]),
    ]:
        monkeypatch.setattr(devices, "is_short_of_memory", lambda _, is_short=is_short: is_short)
        models.unload_unneeded(idle_seconds, uses_whisper=False)
        assert models.names == left


def test_with_no_room_for_a_second_copy_a_voice_is_prepared_on_the_cpu(desk, batches, monkeypatch):
    hire(desk, "cuda:0")
    monkeypatch.setattr(devices, "free_memory_mb", lambda device: 99)
    desk.audio(desk.finish(desk.service.say("Hello there.", ref_audio=URI, model="hungry")))
    assert batches == [("cpu", "encode"), ("cuda:0", 1)]


def test_a_voice_whose_fitting_runs_out_of_memory_is_prepared_on_the_cpu(
    desk, batches, monkeypatch
):
    encode = HungryEngine.encode

    def encode_only_on_the_cpu(engine, *arguments):
        tokens = encode(engine, *arguments)
        if engine.device != "cpu":
            raise RuntimeError("CUDA out of memory.")
        return tokens

    monkeypatch.setattr(HungryEngine, "encode", encode_only_on_the_cpu)
    hire(desk, "cuda:0")
    desk.audio(desk.finish(desk.service.say("Hello there.", ref_audio=URI, model="hungry")))
    assert batches == [*[("cuda:0", "encode")] * 2, ("cpu", "encode"), ("cuda:0", 1)]
