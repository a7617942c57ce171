"""Real Whisper in real workers, and one real clone."""

import io

import pytest
import soundfile

from rhapsode import Client
from tests.support.clips import data_uri
from tests.support.waiting import PATIENCE_SECONDS, until

LOADED, TRANSCRIBED = "Loaded openai/whisper-tiny", "Transcribed a clip"


@pytest.fixture
def environment(environment, whisper_tiny):
    return environment | {"RHAPSODE_ASR__MODEL": whisper_tiny.name}


def finished(client, job):
    job = client.wait(job.id, timeout=PATIENCE_SECONDS)
    job.raise_for_status()
    return job


def test_lazy_whisper_runs_once_for_simultaneous_jobs_and_never_after_a_restart(
    use_mimic, shell, tone, recording
):
    clip = data_uri(recording)
    api = shell.start("serve", "--port", "0", "--workers", "0")
    machines = [shell.start("worker", "--workers", "1") for _ in range(2)]
    with Client(api.url) as client:
        for machine in machines:
            machine.says("ready on queue cpu.voices")
        finished(client, client.submit("Told.", ref_audio=clip, ref_text="Told."))
        assert not any(LOADED in machine.stderr for machine in machines)
        jobs = [client.submit(f"Line {n}.", ref_audio=clip) for n in range(5)]
        transcripts = {finished(client, job).reference.transcript for job in jobs}
    assert ["warm bread" in transcript for transcript in transcripts] == [True]
    assert sum(machine.stderr.count(TRANSCRIBED) for machine in machines) == 1
    assert len(tone.encoded) == 2
    for process in (api, *machines):
        process.kill()

    (shell.folder / "clip.wav").write_bytes(recording)
    job = shell.run("say", "Again.", "--ref-audio", "clip.wav", "-o", "a.wav", "--json").json
    assert job["reference"] == {"transcript": transcripts.pop(), "cache_hit": True}
    assert "whisper" not in (shell.folder / "home/logs/local.log").read_text()
    assert len(tone.encoded) == 2


def test_eager_whisper_loads_at_start_and_unloads_when_idle(use_mimic, shell, recording):
    asr = {"RHAPSODE_ASR__MODE": "eager", "RHAPSODE_ASR__IDLE_SECONDS": "0.5"}
    server = shell.start("serve", "--port", "0", "--workers", "1", **asr)
    server.says(rf"(?s){LOADED}.*ready on queue cpu\.voices.*Unloaded")
    with Client(server.url) as client:
        assert finished(client, client.submit("Hi.", ref_audio=data_uri(recording))).reference
    assert server.stderr.count(LOADED) == 2


def test_a_wrong_model_fails_at_start_up(use_mimic, shell):
    worker = shell.run("worker", RHAPSODE_ASR__MODEL=str(shell.folder), status=1)
    assert "asr.model: There is no config.json" in worker.stderr


def test_the_voices_commands(use_mimic, shell, tone, recording):
    shell.start("serve", "--port", "0", "--workers", "1").says("listening")
    (shell.folder / "clip.wav").write_bytes(recording)
    add = ["voices", "add", "Ann", "clip.wav", "--consent", "Ann", "--ref-text", "Wrong"]
    assert shell.run(*add, "--extra-param", "effort=quick", "--json").json["status"] == "ready"
    assert "Right." in shell.run("voices", "correct", "ann", "Right").stdout
    assert tone.encoded == ["quick en Wrong.", "quick en Right."]
    assert shell.run("voices").stdout.split()[:4] == ["Ann", "mimic", "en", "uploaded,"]
    shell.run("voices", "delete", "ANN")
    assert "no uploaded voice" in shell.run("voices", "show", "Ann", status=1).stderr


def test_after_pull_kokoro_clones_a_clip_offline_with_no_transcript(
    piper_shell, whisper_tiny, recording
):
    shell = piper_shell
    shell.env["RHAPSODE_ASR__MODEL"] = whisper_tiny.name
    assert "piper, kokoro, openai/whisper-tiny" in shell.run("pull").stderr
    samples, rate = soundfile.read(io.BytesIO(recording))
    soundfile.write(shell.folder / "clip.wav", samples[: 4 * rate], rate)  # A fit's cost grows.
    say = ["say", "The ferry leaves at midnight.", "--ref-audio", "clip.wav", "-o", "out.wav"]
    job = shell.run(*say, "--extra-param", "effort=quick", "--json", HF_HUB_OFFLINE="1").json
    assert "opened her shop" in job["reference"]["transcript"]
    with soundfile.SoundFile(shell.folder / "out.wav") as sound:
        assert (sound.samplerate, "cloned voice" in sound.comment) == (24000, True)
        assert 1 < sound.frames / sound.samplerate < 4


def test_the_proofing_lane_starts_when_it_is_needed_and_works_during_a_fit(
    use_mimic, shell, tone, recording
):
    shell.env |= {"RHAPSODE_PROOF__MODE": "auto", "RHAPSODE_PROOF__RETAKES": "0"}
    url = shell.start("serve", "--port", "0", "--workers", "0").url
    machine = shell.start("worker", "--workers", "1")
    machine.says("ready on queue cpu.voices")
    with Client(url) as client:
        finished(client, client.submit("This is not proofed."))
        assert not [each for each in machine.survivors() if "cpu.proofs" in each.cmdline()]
        tone.gate.touch()
        fit = client.submit("Hello.", ref_audio=data_uri(recording), ref_text="Words.")
        until(lambda: client.job(fit.id).activity)
        assert finished(client, client.submit("This is.", proof=True)).proof.listens
        assert client.job(fit.id).stage == "preparing_voice"
