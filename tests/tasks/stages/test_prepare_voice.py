"""The reference cache and uploaded voices, on each database, with a stand-in for Whisper."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from configs.loading import load_settings
from models.audio.levels import speech_rms
from models.errors import ModelUnavailableError
from models.references.reference import unpack_tokens
from store import tables
from tasks.runtime.heartbeat import Heartbeat
from tasks.stages.common.loaded_models import LoadedModels
from tests.support.clips import babble, data_uri, hiss, silence, wav_of
from tests.support.harness import Harness, book_of, lines
from tests.support.tone import MimicEntry, pitch_of
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("use_mimic")
on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

CLIP, OTHER_CLIP = wav_of(babble(2, 300, level=0.1)), wav_of(babble(2, 500))
URI = data_uri(CLIP)
TEXT = "Long enough to have a pitch."
VOICES = "/v1/audio/voices"


@pytest.fixture(autouse=True)
def whisper(monkeypatch):
    def transcribe(audio):
        fake.heard.append(audio.samples)
        return fake.text and SimpleNamespace(text=fake.text, language="de")

    def transcriber(self, report):
        if fake.is_broken:
            raise ModelUnavailableError("Whisper is broken.")
        return fake

    fake = SimpleNamespace(heard=[], text="Guten Tag", is_broken=False, transcribe=transcribe)
    monkeypatch.setattr(LoadedModels, "transcriber", transcriber)
    return fake


def upload(service, name, clip=CLIP, **fields):
    data = {"name": name, "consent": "The speaker, in writing"} | fields
    return service.http.post(VOICES, data=data, files={"audio_sample": ("a.wav", clip)})


def sound_of(service, job_id):
    [wav] = service.files(job_id).values()
    return soundfile.SoundFile(io.BytesIO(wav))


def pitch(service, job_id):
    sound = sound_of(service, job_id)
    return pitch_of(sound.read(), sound.samplerate)


@on_every_database
def test_a_clip_is_prepared_once_and_then_hits_however_it_is_sent(service, whisper, tone):
    first = service.say(TEXT, ref_audio=URI, ref_text=" ")
    job = service.job(first)
    assert (job["stage"], job["progress"]["total"]) == ("preparing_voice", 1)
    assert "prepares voices for mimic" in job["waiting_for"]
    assert service.claim() is None
    service.finish_everything()
    assert service.job(first)["reference"] == {"transcript": "Guten Tag.", "cache_hit": False}
    [row] = service.rows(tables.voice_references)
    assert np.array_equal(unpack_tokens(row.tokens)["heard"], whisper.heard[0])

    assert upload(service, "Ann").json()["voice"]["status"] == "ready"
    form = service.http.post("/v1/jobs", data={"input": "B."}, files={"ref_audio": ("a", CLIP)})
    later = [
        form.json()["id"],
        service.say(f"A {TEXT}", voice="ANN"),
        service.book(book_of("C."), ref_audio=URI),
    ]
    service.worker("cpu").work()
    for job in map(service.job, later):
        assert job["status"] == "succeeded"
        assert job["reference"] == {"transcript": "Guten Tag.", "cache_hit": True}
    assert (len(whisper.heard), tone.encoded) == (1, ["best de Guten Tag."])
    for job_id in (first, later[1]):
        sound = sound_of(service, job_id)
        assert "Synthetic speech" in sound.comment
        assert speech_rms(sound.read(dtype="float32"), 16000) == pytest.approx(0.047, rel=0.03)
        assert pitch(service, job_id) == 300


@on_every_database
def test_simultaneous_jobs_with_one_new_clip_prepare_it_once(service, whisper, tone):
    with ThreadPoolExecutor(6) as pool:
        job_ids = list(pool.map(lambda text: service.say(text, ref_audio=URI), lines(24)))
        list(pool.map(lambda w: w.work(), [service.worker("cpu.voices") for _ in range(4)]))
    service.worker("cpu").work()
    jobs = [service.job(job_id) for job_id in job_ids]
    assert {job["status"] for job in jobs} == {"succeeded"}
    assert len(whisper.heard) == len(tone.encoded) == 1


@on_every_database
def test_other_jobs_move_during_a_fit_and_cancelling_hands_it_on(service, whisper, tone):
    tone.gate.touch()
    first, second = (service.say(text, ref_audio=URI) for text in lines(2))
    worker = service.worker("cpu.voices")
    heartbeat = Heartbeat(service.backends, worker)
    thread = threading.Thread(target=worker.work)
    thread.start()
    try:
        doing = {"description": "Preparing the voice: listening closely", "fraction": 0.5}
        until(lambda: heartbeat.tick() or service.job(second)["activity"] == doing)
        assert service.job(first)["reference"]["transcript"] == "Guten Tag."
        plain = service.say("Not held up.")
        service.worker("cpu").work()
        assert service.job(plain)["status"] == "succeeded"
        assert sound_of(service, plain).comment == ""
        service.http.post(f"/v1/jobs/{first}/cancel")
        worker.attempts[0].abandoned.set()
        until(lambda: len(tone.encoded) == 2)
    finally:
        tone.gate.unlink()
        thread.join()
    service.finish_everything()
    assert (service.job(second)["status"], len(whisper.heard)) == ("succeeded", 1)


@pytest.mark.parametrize(
    ("change", "is_hit"),
    [
        ({"ref_text": " Hello\n", "seed": 4, "speed": 2, "extra_params": {"effort": "best"}}, True),
        ({"language": "de", "ref_language": "EN"}, True),
        ({"language": "de"}, False),
        ({"ref_text": "Goodbye."}, False),
        ({"ref_text": None}, False),
        ({"ref_audio": data_uri(OTHER_CLIP)}, False),
        ({"ref_audio": data_uri(wav_of(babble(2, 300, level=0.05)))}, False),
        ({"extra_params": {"effort": "quick"}}, False),
    ],
    ids=["same", "output language", "language", "text", "whisper", "clip", "volume", "effort"],
)
def test_the_cache_is_keyed_on_clip_volume_transcript_and_encoder(service, whisper, change, is_hit):
    request = {"ref_audio": URI, "ref_text": "Hello."}
    service.say(TEXT, **request)
    service.finish_everything()
    job = service.job(service.say(TEXT, **request | change))
    assert (job["reference"]["cache_hit"], whisper.heard) == (is_hit, [])


def test_another_transcriber_or_owner_misses(service, environment):
    service.say(TEXT, ref_audio=URI)
    upload(service, "Ann")
    service.finish_everything()
    other = load_settings(environ=environment | {"RHAPSODE_ASR__MODEL": "openai/whisper-tiny"})
    retuned = Harness(replace(service.backends, settings=other))
    assert not retuned.job(retuned.say(TEXT, ref_audio=URI))["reference"]["cache_hit"]
    assert retuned.job(retuned.say(TEXT, voice="Ann"))["reference"]["cache_hit"]
    service.become("another")
    assert service.job(service.say(TEXT, ref_audio=URI))["reference"]["transcript"] is None
    assert service.http.get(f"{VOICES}/Ann").status_code == 404
    assert service.http.post("/v1/jobs", json={"input": TEXT, "voice": "Ann"}).status_code == 400


@on_every_database
def test_a_broken_transcriber_fails_only_the_rows_that_need_it_until_it_is_mended(service, whisper):
    whisper.is_broken = True
    worker = service.worker("cpu.voices")
    book = service.book("chapter,voice,text\nA,,Cloned.\nB,high,Stock.\n", ref_audio=URI)
    told = service.say(TEXT, ref_audio=URI, ref_text="Hello.")
    worker.work()
    assert service.job(book)["activity"]["description"] == "Trying again. Whisper is broken."
    for column in (tables.load_failures.c.first_at, tables.load_failures.c.retry_at):
        service.backdate(column)
    worker.work()
    service.finish_everything()
    job = service.job(book)
    assert [(f["row"], f["message"]) for f in job["error"]["errors"]] == [(2, "Whisper is broken.")]
    assert (list(service.files(book)), service.job(told)["status"]) == (["02-b.wav"], "succeeded")
    whisper.is_broken = False
    service.http.post(f"/v1/jobs/{book}/retry")
    service.finish_everything()
    assert list(service.files(book)) == ["01-a.wav", "02-b.wav"]


@on_every_database
def test_a_voice_is_kept_corrected_replaced_and_deleted(service, whisper, tone):
    voice = upload(service, "Zoë B", speaker_description="<b>warm</b>").json()["voice"]
    assert (voice["status"], voice["model"], voice["transcript"]) == ("preparing", "mimic", None)
    early = service.say(TEXT, voice="ZOË b")
    service.finish_everything()
    assert service.job(voice["job_id"])["status"] == "succeeded"
    listed = service.http.get(VOICES).json()
    [voice] = listed["uploaded_voices"]
    assert (voice["status"], voice["transcript"], voice["language"]) == (
        "ready",
        "Guten Tag.",
        "de",
    )
    assert (voice["consent"], voice["speaker_description"]) == (
        "The speaker, in writing",
        "<b>warm</b>",
    )
    assert {"Zoë B", "low"} <= set(listed["voices"])

    corrected = service.http.patch(f"{VOICES}/zoë b", json={"ref_text": "Gute Nacht"}).json()
    assert corrected["voice"]["transcript"] == "Gute Nacht."
    accepted_before = service.say(TEXT, voice="Zoë B")
    upload(service, "zoë b", OTHER_CLIP, ref_text="Hello.")
    accepted_after = service.say(TEXT, voice="Zoë B")
    assert service.http.delete(f"{VOICES}/ZOË B").json() == {"success": True}
    service.finish_everything()
    assert [pitch(service, each) for each in (early, accepted_before, accepted_after)] == [
        300,
        300,
        500,
    ]
    assert len(whisper.heard) == 1
    assert sorted(tone.encoded) == ["best de Gute Nacht.", "best de Guten Tag.", "best en Hello."]
    assert service.rows(tables.voices) == []
    for method in ("GET", "DELETE"):
        assert service.http.request(method, f"{VOICES}/Zo%00ë B").status_code == 404


@on_every_database
def test_a_clip_with_no_speech_fails_its_voice_and_loses_no_older_one(service, whisper):
    upload(service, "Ann")
    service.finish_everything()
    whisper.text = None
    job_ids = [
        upload(service, name, OTHER_CLIP).json()["voice"]["job_id"] for name in ("Ann", "Bob")
    ]
    service.finish_everything()
    for job in map(service.job, job_ids):
        assert (job["status"], "no speech" in job["error"]["message"]) == ("failed", True)
    assert len(whisper.heard) == 2
    ann, bob = service.http.get(VOICES).json()["uploaded_voices"]
    assert (ann["transcript"], bob["status"]) == ("Guten Tag.", "failed")

    upload(service, "Ann", OTHER_CLIP, ref_text="Hello.")
    service.finish_everything()
    assert [voice.name for voice in service.rows(tables.voices)] == ["Bob", "Ann"]


def test_a_cancelled_replacement_leaves_the_old_voice(service):
    upload(service, "Ann")
    service.finish_everything()
    job_id = upload(service, "Ann", OTHER_CLIP).json()["voice"]["job_id"]
    service.http.post(f"/v1/jobs/{job_id}/cancel")
    spoken = service.say(TEXT, voice="Ann")
    service.finish_everything()
    assert pitch(service, spoken) == 300


def test_a_voice_that_the_encoder_refuses_can_be_corrected(service, whisper):
    whisper.text = "MUTE"
    upload(service, "Ann")
    service.finish_everything()
    assert service.http.get(f"{VOICES}/Ann").json()["status"] == "failed"
    service.http.patch(f"{VOICES}/Ann", json={"ref_text": "Hello."})
    service.finish_everything()
    assert service.http.get(f"{VOICES}/Ann").json()["status"] == "ready"


def test_another_effort_or_encoder_fits_again_but_does_not_transcribe_again(
    service, whisper, tone, monkeypatch
):
    upload(service, "Ann")
    for _ in range(2):
        service.say(TEXT, voice="Ann", extra_params={"effort": "quick"})
        service.finish_everything()
    monkeypatch.setattr(MimicEntry, "cloning", replace(MimicEntry.cloning, encoder_revision="2"))
    service.say(TEXT, voice="Ann")
    service.finish_everything()
    assert sorted(text.split()[0] for text in tone.encoded) == ["best", "best", "quick"]
    assert len(whisper.heard) == 1


@on_every_database
def test_a_voice_keeps_an_earlier_encoders_fit_until_it_is_refitted(
    service, whisper, tone, monkeypatch
):
    def key_used(**voice):
        job_id = service.say(TEXT, **voice)
        service.finish_everything()
        [segment] = [row for row in service.rows(tables.segments) if row.job_id == job_id]
        return segment.reference_key

    for name in ("Ann", "Twin"):
        upload(service, name)
    old = key_used(voice="Ann")
    earlier = (MimicEntry.cloning.encoder_revision,)
    upgraded = replace(MimicEntry.cloning, encoder_revision="new", earlier_revisions=earlier)
    monkeypatch.setattr(MimicEntry, "cloning", upgraded)
    upload(service, "Ann")
    assert key_used(voice="Ann") == key_used(ref_audio=URI) == old
    assert len(tone.encoded) == 1

    assert service.http.post(f"{VOICES}/ann/refit").json()["voice"]["is_replacement"]
    service.finish_everything()
    assert key_used(voice="Ann") == key_used(ref_audio=URI) != old
    assert key_used(voice="Twin") == old
    assert service.http.post(f"{VOICES}/Ann/refit").json()["voice"]["status"] == "ready"
    assert (len(tone.encoded), len(whisper.heard)) == (2, 1)
    assert service.http.post(f"{VOICES}/Nobody/refit").status_code == 404

    upload(service, "Bob", OTHER_CLIP)
    revisions = sorted(row.encoder_revision for row in service.rows(tables.voice_references))
    assert revisions == sorted([*earlier, "new", "new"])


def test_a_clones_length_is_estimated_from_its_own_clip_and_transcript(service):
    fields = {"ref_audio": URI, "ref_text": "Ten chars.", "dry_run": True}
    assert service.post_book(book_of("x" * 50), **fields).json()["estimated_seconds"] == 10


def test_a_book_casts_uploaded_voices_with_their_own_effort_and_other_engines(
    environment, request, tone
):
    environment["RHAPSODE_ENGINES__ECHO"] = environment["RHAPSODE_ENGINES__MIMIC"]
    service = request.getfixturevalue("service")
    upload(service, "Ann", ref_text="Ann.", model="mimic", extra_params='{"effort": "quick"}')
    upload(service, "Bob", OTHER_CLIP, ref_text="Bob.", model="mimic")
    rows = [
        f"{n},{who},{model},{TEXT}"
        for n, (who, model) in enumerate([("A", ""), ("", ""), ("", "echo")])
    ]
    job_id = service.book(
        "chapter,speaker,model,text\n" + "\n".join(rows), cast="A=ann", voice="Bob"
    )
    service.finish_everything()
    files = service.files(job_id).values()
    assert [pitch_of(*soundfile.read(io.BytesIO(wav))) for wav in files] == [300, 500, 500]
    assert [segment.engine for segment in service.rows(tables.segments)] == [
        "mimic",
        "mimic",
        "echo",
    ]
    assert sorted(tone.encoded) == ["best en Bob.", "best en Bob.", "quick en Ann."]


def test_asr_device_transcribes_in_one_place_and_encodes_in_another(
    environment, request, whisper, tone
):
    environment["RHAPSODE_ASR__DEVICE"] = "xpu"
    service = request.getfixturevalue("service")
    job_id = service.say(TEXT, ref_audio=URI)
    service.finish_everything()
    assert "xpu worker that transcribes" in service.job(job_id)["waiting_for"]
    service.worker("xpu.voices").work()
    assert (len(whisper.heard), tone.encoded) == (1, [])
    service.finish_everything()
    assert (len(whisper.heard), service.job(job_id)["status"]) == (1, "succeeded")


def test_with_the_transcriber_off_only_a_request_that_needs_it_is_refused(environment, request):
    environment["RHAPSODE_ASR__MODE"] = "off"
    service = request.getfixturevalue("service")
    for response in (
        service.http.post("/v1/jobs", json={"input": TEXT, "ref_audio": URI}),
        upload(service, "Ann"),
    ):
        assert (response.status_code, response.json()["error"]["param"]) == (400, "ref_text")
    job_id = service.say(TEXT, ref_audio=URI, ref_text="Hello.")
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"


def test_without_the_extra_the_error_says_how_to_add_it(environment, request):
    mimic = environment["RHAPSODE_ENGINES__MIMIC"]
    environment["RHAPSODE_ENGINES__MIMIC"] = mimic.replace("MimicEntry", "UninstalledEntry")
    response = upload(request.getfixturevalue("service"), "Ann")
    assert response.status_code == 400
    assert "pip install '.[torch]'" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("fields", "param", "says"),
    [
        ({"ref_audio": "/etc/hostname"}, "ref_audio", "opens no path"),
        ({"ref_audio": "file:///etc/hostname"}, "ref_audio", "opens no path"),
        ({"ref_audio": "data:audio/wav;base64,!é"}, "ref_audio", "base64"),
        ({"ref_audio": data_uri(b"junk")}, "ref_audio", "decoded"),
        ({"ref_audio": data_uri(wav_of(silence(8)))}, "ref_audio", "silent"),
        ({"ref_audio": "http://"}, "ref_audio", "Cannot fetch"),
        ({"ref_text": "Hello."}, "ref_text", "missing"),
        ({"ref_audio": URI, "voice": "low"}, "voice", "one of them"),
        ({"ref_audio": URI, "model": "tone"}, "model", "Use mimic"),
        ({"ref_audio": URI, "language": "ja"}, "language", "en, de"),
        ({"model": "mimic", "extra_params": {"effort": "quick"}}, "extra_params", "Only a cloned"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_that_cannot_be_cloned_is_refused_by_name(service, fields, param, says):
    error = service.http.post("/v1/jobs", json={"input": TEXT} | fields).json()["error"]
    assert (error["param"], says in error["message"]) == (param, True)
    assert service.rows(tables.jobs) == service.rows(tables.voice_references) == []


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"name": "../x"}, "name"),
        ({"name": "low"}, "name"),
        ({"consent": " "}, "consent"),
        ({"consent": ""}, "consent"),
        ({"clip": wav_of(hiss(8)), "ref_text": "Hello."}, "audio_sample"),
        ({"extra_params": '{"pitch": 1}'}, "extra_params"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_stores_no_voice(service, fields, param):
    response = upload(service, **{"name": "Ann"} | fields)
    assert (response.status_code, response.json()["error"]["param"]) == (400, param)
    assert service.rows(tables.voices) == []
