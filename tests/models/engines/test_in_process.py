"""From HTTP to a stored WAV, through the makers' own code on tiny random checkpoints."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from models.catalog.families.omnivoice import KINDS_OF_WORD, LANGUAGES
from models.errors import ModelUnavailableError
from models.extras import are_installed
from models.hub import quietly
from models.references.sample_sentences import SENTENCES
from models.utterance import Manner, Utterance
from tests.support.families import URI
from tests.support.harness import book_of
from tests.support.servers import missing

pytestmark = [
    pytest.mark.weights,
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*(ffmpeg|audioop)"),
]

TEXT = "Hello there."
FEW_STEPS = {"num_inference_steps": 2}
QUICK = {"model": "omnivoice", "extra_params": FEW_STEPS}


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    if not are_installed(["torch", "omnivoice", "voxcpm"]):
        missing("The extras omnivoice and voxcpm")
    from tests.support.checkpoints import make_omnivoice, make_voxcpm2

    folders = {name: tmp_path_factory.mktemp(name) for name in ("omnivoice", "voxcpm2")}
    make_omnivoice(folders["omnivoice"])
    make_voxcpm2(folders["voxcpm2"])
    return folders


@pytest.fixture(autouse=True)
def _both(environment, switch_on, checkpoints, monkeypatch):
    environment["RHAPSODE_WORK__BATCH_SECONDS"] = "1000000"
    monkeypatch.setattr("models.devices.free_memory_mb", lambda device: 64_000)
    for name, folder in checkpoints.items():
        switch_on(name, "cpu", model=str(folder))


@pytest.fixture(autouse=True)
def _one_thread(checkpoints):
    """As in a worker. More only wait for each other on models this small."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def spy(monkeypatch, checkpoints):
    """What reaches the models and their tokenizers. All of it still runs."""
    from omnivoice import OmniVoice
    from transformers import HiggsAudioV2TokenizerModel
    from voxcpm.model.voxcpm2 import VoxCPM2Model
    from voxcpm.modules.audiovae import AudioVAEV2
    from voxcpm.modules.locdit import UnifiedCFM

    seen = SimpleNamespace(omnivoice=[], voxcpm2=[], encoded=[], cfg=[], results=[])

    def watch(owner, name, note):
        real = getattr(owner, name)

        def watched(self, *args, **kwargs):
            note(*args, **kwargs)
            seen.results.append(real(self, *args, **kwargs))
            return seen.results[-1]

        monkeypatch.setattr(owner, name, watched)

    watch(OmniVoice, "generate", lambda **sent: seen.omnivoice.append(sent))
    watch(VoxCPM2Model, "_generate_with_prompt_cache", lambda **sent: seen.voxcpm2.append(sent))
    watch(UnifiedCFM, "forward", lambda **sent: seen.cfg.append(sent["cfg_value"]))
    for codec in (HiggsAudioV2TokenizerModel, AudioVAEV2):
        watch(codec, "encode", lambda samples, *_: seen.encoded.append(samples.flatten().numpy()))
    return seen


def engine_of(desk, name):
    engine = desk.workers["cpu"].models.engine(name, quietly)
    engine.load("default", "default", quietly)
    return engine


def test_omnivoices_three_modes(desk, spy, whisper):
    samples, rate = desk.audio(desk.say("Hello there [laughter].", **QUICK))
    assert rate == 24000
    assert np.array_equal(samples, np.rint(spy.results[0][0] * 32767))
    desk.say(TEXT, instructions="Female, british accent", language="en-GB", speed=1.25, **QUICK)
    desk.say(TEXT, ref_audio=URI, **QUICK)
    automatic, designed, cloned = spy.omnivoice
    assert automatic["text"] == ["Hello there [laughter]."]
    assert (automatic["instruct"], automatic["voice_clone_prompt"]) == ([None], None)
    assert [designed[name] for name in ("instruct", "language", "speed")] == [
        ["female, british accent"],
        ["en"],
        [1.25],
    ]
    assert cloned["voice_clone_prompt"].ref_text == "Clip 1 as heard."
    assert np.array_equal(spy.encoded, whisper.heard)
    config = cloned["generation_config"]
    assert (config.num_step, config.postprocess_output, config.pad_duration) == (2, False, 0)


def test_voxcpm2s_three_modes(desk, spy, whisper):
    vox = {"model": "voxcpm2"}
    assert desk.audio(desk.say("Well [sigh] then.", instructions=" A boy ", **vox))[1] == 48000
    desk.say(TEXT, ref_audio=URI, instructions="sad", extra_params={"cfg_value": 0.1}, **vox)
    desk.say(TEXT, ref_audio=URI, ref_text="As was said", **vox)
    designed, controlled, faithful = spy.voxcpm2
    assert (designed["target_text"], designed["prompt_cache"]) == ("(A boy)Well [sigh] then.", None)
    assert controlled["target_text"] == f"(sad){TEXT}"
    assert controlled["prompt_cache"]["mode"] == "reference"
    assert faithful["target_text"] == TEXT
    assert faithful["prompt_cache"]["prompt_text"] == "As was said. "
    assert spy.cfg == [2.0] * 4 + [0.1] * 4 + [2.0] * 4
    assert whisper.heard == []
    assert desk.refusal(speed=2, **vox)[0] == "speed"


@pytest.mark.parametrize("fields", [QUICK, {"model": "voxcpm2"}], ids=lambda each: each["model"])
def test_a_cache_hit_skips_the_tokenizer_on_any_worker(desk, spy, fields):
    desk.audio(desk.finish(desk.service.say(TEXT, ref_audio=URI, **fields)))
    desk.hire("cpu")
    job = desk.finish(desk.service.say("Something else.", ref_audio=URI, **fields))
    assert (job["status"], job["reference"]["cache_hit"]) == ("succeeded", True)
    assert len(spy.encoded) == 1


def test_omnivoice_batches_one_voice_and_only_a_seeded_text_runs_alone(desk, spy, monkeypatch):
    monkeypatch.setattr("store.scheduling.claims.shrink_final_batch", lambda limit, left: limit)
    desk.upload("Ann", model="omnivoice", ref_text="As was said.")
    rows = "text,voice,seed\nOne.,Ann,\nTwo.,,\nThree.,Ann,\nFour.,,\nFive.,Ann,\n"
    rows += "Six.,Ann,0\nTen.,Ann,0\n"
    desk.audio(desk.book(rows, **QUICK))
    batches = [
        (sent["text"], sent["voice_clone_prompt"] and sent["voice_clone_prompt"].ref_text)
        for sent in spy.omnivoice
    ]
    assert batches == [
        ([SENTENCES["en"]], None),
        (["One."], "As was said."),
        (["Two.", "Four."], SENTENCES["en"]),
        (["Three.", "Five."], "As was said."),
        (["Six."], "As was said."),
        (["Ten."], "As was said."),
    ]


@pytest.mark.parametrize("name", ["omnivoice", "voxcpm2"])
def test_a_seed_gives_the_same_samples_and_the_global_generator_is_left(desk, name):
    import torch

    params = QUICK["extra_params"] if name == "omnivoice" else {}
    first, second, reseeded = (
        Utterance(text, Manner("", "", seed=seed, extra_params=params, alone=True))
        for text, seed in ((TEXT, 1), ("Another one.", 1), (TEXT, 2))
    )
    before = torch.get_rng_state()
    engine = engine_of(desk, name)
    [alone] = engine.speak([first])
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    _, in_company, other = engine.speak([second, first, reseeded])
    assert np.array_equal(alone.samples, in_company.samples)
    assert not np.array_equal(alone.samples, other.samples)
    if name == "voxcpm2":
        chunks = [chunk.samples for chunk in engine.stream(first)]
        assert len(chunks) == 4
        assert np.array_equal(np.concatenate(chunks), alone.samples)


def test_an_omnivoice_take_is_the_same_whatever_its_batch_and_padding(desk, spy, monkeypatch):
    def said(text, **manner):
        # So many steps that a short text sits some out.
        return Utterance(text, Manner("", "", extra_params={"num_inference_steps": 32}, **manner))

    short, reseeded = said("Hi."), said("Hi.", seed=1)
    long, stretched = said("A longer one, to pad."), said(TEXT, speed=0.25)
    engine = engine_of(desk, "omnivoice")
    monkeypatch.setattr("models.engines.omnivoice.LONGEST_SECONDS", 3)
    alone = {id(each): next(engine.speak([each])).samples for each in (short, reseeded, long)}
    assert not np.array_equal(alone[id(short)], alone[id(reseeded)])
    for batch in ([short, long, reseeded], [long, short]):
        for each, audio in zip(batch, engine.speak(batch), strict=True):
            assert np.array_equal(audio.samples, alone[id(each)])
        assert len(spy.omnivoice[-1]["text"]) == len(batch)
    quick = [
        replace(u, manner=replace(u.manner, extra_params=FEW_STEPS)) for u in (stretched, short)
    ]
    _, beside_a_cut_one = engine.speak(quick)
    assert [len(sent["text"]) for sent in spy.omnivoice[-2:]] == [1, 1]
    assert np.array_equal(beside_a_cut_one.samples, next(engine.speak(quick[1:])).samples)


def test_voxcpm2_designs_one_person_for_a_book(desk, spy):
    desk.audio(desk.book(book_of("One.", "Two."), model="voxcpm2", instructions="A boy"))
    sample, *rows = spy.voxcpm2
    assert sample["target_text"] == f"(A boy){SENTENCES['en']}"
    assert [row["prompt_cache"]["prompt_text"].strip() for row in rows] == [SENTENCES["en"]] * 2


def test_reaching_voxcpm2s_cap_is_a_failure(desk, spy):
    capped = {"model": "voxcpm2", "extra_params": {"max_new_tokens": 3}}
    job = desk.finish(desk.service.say(TEXT, ref_audio=URI, **capped))
    assert "limit of 3 steps" in job["error"]["message"]
    engine_of(desk, "voxcpm2")._model.stop_head.weight.data.zero_()
    job = desk.finish(desk.service.say("I", model="voxcpm2"))
    assert (job["status"], job["outputs"]) == ("failed", [])
    assert f"limit of {len(spy.cfg) // 3 - 3} steps" in job["error"]["message"]


def test_the_type_is_float32_on_a_cpu_unless_the_platform_says_otherwise(environment, open_desk):
    import torch

    environment["RHAPSODE_ENGINES__OMNIVOICE__PLATFORMS__CPU__OPTIONS__DTYPE"] = "bfloat16"
    desk = open_desk()
    desk.workers["cpu"].warm_up()
    assert desk.workers["cpu"].models.names[:2] == ["voxcpm2", "omnivoice"]
    assert engine_of(desk, "omnivoice")._model.dtype == torch.bfloat16
    assert engine_of(desk, "voxcpm2")._model.stop_head.weight.dtype == torch.float32


@pytest.mark.parametrize(
    ("name", "lost", "says"),
    [
        ("omnivoice", "audio_tokenizer", "no audio_tokenizer"),
        ("omnivoice", "model.safetensors", "did not load"),
        ("voxcpm2", "audiovae.safetensors", "did not load"),
    ],
)
def test_missing_files_stop_a_worker_as_it_starts(
    switch_on, checkpoints, tmp_path, open_desk, name, lost, says
):
    shutil.copytree(checkpoints[name], tmp_path / name)
    (tmp_path / name / lost).rename(tmp_path / "lost")
    switch_on(name, "cpu", model=str(tmp_path / name))
    with pytest.raises(ModelUnavailableError, match=says):
        open_desk().workers["cpu"].warm_up()


def test_the_catalog_knows_what_the_package_knows():
    from omnivoice.utils.lang_map import LANG_IDS
    from omnivoice.utils.voice_design import _INSTRUCT_ALL_VALID

    assert set(LANGUAGES) == LANG_IDS
    assert {word for kind in KINDS_OF_WORD for word in kind} == _INSTRUCT_ALL_VALID
