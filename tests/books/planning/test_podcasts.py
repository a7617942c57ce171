import pytest

from tests.support.clips import babble, data_uri, silence, wav_of
from tests.support.families import OTHER_CLIP, OTHER_URI, URI
from tests.support.harness import book_of
from tests.support.vllm_omni import clip_of

pytestmark = pytest.mark.usefixtures("use_remote")

TALK = "speaker_2: Are you there? Say so.\nSpeaker_1：I am.\nspeaker_2: Good."
PODCAST = {"model": "ming", "extra_params": {"podcast": True}}


def seconds_of(clips):
    return [round(len(samples) / rate) for samples, rate in map(clip_of, clips)]


def test_several_references_make_one_request(desk, server, whisper):
    body = {"input": TALK, "ref_audio": [URI, OTHER_URI], "ref_text": "speaker_1: As was said"}
    desk.audio(desk.finish(desk.http.post("/v1/jobs", json=body).json()["id"]))
    assert desk.post("/v1/audio/speech/batch", {"items": [body]}).json()["succeeded"] == 1
    assert desk.post("/v1/audio/speech", body).status_code == 200
    [sent] = server.requests
    assert sent["input"] == "speaker_1:Are you there? Say so.\nspeaker_2:I am.\nspeaker_1:Good."
    assert sent["ref_text"] == "speaker_1:Clip 1 as heard.\nspeaker_2:As was said."
    assert seconds_of(sent["ref_audio"]) == [3, 2]
    assert len(whisper.heard) == 1


def test_a_books_speakers_talk_until_a_pause_a_chapter_or_the_limit(desk, server):
    desk.upload("Ann", model="ming", ref_text="Ann said it.")
    desk.upload("Bob", OTHER_CLIP, model="fish", ref_text="Bob said it.")
    long = "So it went on" + " and on" * 35 + "."
    rows = (
        "chapter,speaker,text,pause\n"
        "One,A,Hello.,\n,B,Hi.,2\n,B,Alone now.,\n"
        f"Two,B,{long},\n,A,Yes.,\n,A,{long},\n"
    )
    job = desk.book(rows, cast=["A=Ann", "B=Bob"], **PODCAST)
    assert (job["status"], job["progress"]["total"], len(job["outputs"])) == ("succeeded", 4, 2)
    assert {body["input"]: body["ref_text"] for body in server.requests} == {
        "speaker_1:Hello.\nspeaker_2:Hi.": "speaker_1:Ann said it.\nspeaker_2:Bob said it.",
        "Alone now.": "Bob said it.",
        f"speaker_1:{long}\nspeaker_2:Yes.": "speaker_1:Bob said it.\nspeaker_2:Ann said it.",
        long: "Ann said it.",
    }


def test_a_conversation_waits_for_every_voice_and_fails_with_any(desk, server, whisper):
    hear = whisper.transcribe
    whisper.transcribe = lambda audio: None if whisper.heard else hear(audio)
    job_id = desk.service.say(TALK, ref_audio=[URI, OTHER_URI])
    assert "hears no speech" in desk.finish(job_id)["error"]["message"]
    assert server.requests == []
    whisper.transcribe = hear
    desk.http.post(f"/v1/jobs/{job_id}/retry")
    assert desk.finish(job_id)["status"] == "succeeded"


def test_a_podcast_that_cannot_be_spoken_is_refused_by_name(desk):
    mute = data_uri(wav_of(silence(2)))
    for fields, param, says in [
        ({"input": "Who says this?"}, "input", "must say who speaks"),
        ({"input": TALK + "\nspeaker_3: Me."}, "input", "speaker_3"),
        ({"input": "speaker_1: Only me."}, "input", "speaker_2 has a clip and no line"),
        ({"ref_text": "Who said this?"}, "ref_text", "must say who speaks"),
        ({"ref_audio": [URI, mute]}, "ref_audio", "For speaker_2: The clip has no speech"),
        ({"ref_audio": [URI] * 9}, "ref_audio", "up to 8"),
        ({"ref_audio": []}, "ref_audio", "up to 8"),
        ({"model": "fish"}, "ref_audio", "Use model ming"),
        ({"instructions": "sad"}, "instructions", "podcast"),
    ]:
        body = {"input": TALK, "ref_audio": [URI, OTHER_URI]} | fields
        error = desk.http.post("/v1/jobs", json=body).json()["error"]
        assert (error["param"], says in error["message"]) == (param, True), error
    twice = desk.service.post_book(book_of("Hi."), ref_audio=[URI, data_uri(wav_of(babble(2)))])
    assert twice.json()["error"]["param"] == "ref_audio"
