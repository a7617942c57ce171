"""What each family's server is sent, and what is refused instead, by every route."""

import json

import numpy as np
import pytest

from models.catalog.families.cosyvoice3 import PROMPT
from models.keys import digest
from models.references.sample_sentences import SENTENCES
from tests.support.clips import babble, data_uri, wav_of
from tests.support.families import OTHER_CLIP, URI
from tests.support.harness import book_of
from tests.support.vllm_omni import clip_of, speech_for

pytestmark = pytest.mark.usefixtures("use_remote")

TEXT, SAID, HEARD = "Hello there.", "As was said.", "Clip 1 as heard."
CLONE = {"ref_audio": URI}
TOLD = {"ref_audio": URI, "ref_text": SAID}
QWEN = "Qwen/Qwen3-TTS-12Hz-1.7B"
RATES = {"voxcpm2": 48000, "fish": 44100, "ming": 44100}


def params(**values):
    return {"extra_params": values}


# The model, the request, and all that is sent beside the common fields. A clip is its rate.
SENT = [
    ("omnivoice", {}, {}),
    (
        "omnivoice",
        {"instructions": "Female,LOW  pitch", "language": "ar-EG", "speed": 1.5}
        | params(num_inference_steps=8),
        {"instructions": "female, low pitch", "language": "arb", "speed": 1.5}
        | params(num_inference_steps=8),
    ),
    ("omnivoice", CLONE | {"ref_text": " "}, {"ref_audio": 24000, "ref_text": HEARD}),
    ("voxcpm2", {"instructions": " calm (very) "}, {"input": f"(calm very){TEXT}"}),
    ("voxcpm2", {"instructions": "  "} | params(cfg_value=2), {}),
    ("voxcpm2", CLONE | {"instructions": "sad"}, {"ref_audio": 16000, "input": f"(sad){TEXT}"}),
    ("voxcpm2", TOLD, {"ref_audio": 16000, "ref_text": SAID}),
    ("cosyvoice3", CLONE | {"language": "en"}, {"ref_audio": 24000, "ref_text": PROMPT + HEARD}),
    (
        "cosyvoice3",
        CLONE | {"ref_text": "Be glad.<|endofprompt|>Hi."} | params(max_new_tokens=99, top_k=5),
        {"ref_audio": 24000, "ref_text": "Be glad.<|endofprompt|>Hi.", "max_new_tokens": 99}
        | params(top_k=5),
    ),
    ("fish", {"seed": -7}, {}),
    ("fish", CLONE | {"speed": 2}, {"ref_audio": 44100, "ref_text": HEARD, "speed": 2}),
    (
        "ming",
        TOLD | params(ming3_cfg=3),
        {"ref_audio": 44100, "ref_text": SAID} | params(ming3_cfg=3),
    ),
    (
        "ming",
        CLONE | {"instructions": '{"dialect": "广粤话", "情感": "高兴"}'},
        {"ref_audio": 44100, "instructions": '{"方言": "广粤话", "情感": "高兴"}'},
    ),
    ("ming", {"instructions": "An old man"}, {"instructions": "An old man"}),
    (
        "qwen3",
        {"voice": "Vivian", "instructions": "Sad", "language": "German"},
        {"model": f"{QWEN}-CustomVoice", "task_type": "CustomVoice", "voice": "vivian"}
        | {"instructions": "Sad", "language": "German"},
    ),
    (
        "qwen3",
        {"instructions": "A boy"},
        {"model": f"{QWEN}-VoiceDesign", "task_type": "VoiceDesign", "instructions": "A boy"},
    ),
    (
        "qwen3",
        CLONE,
        {"model": f"{QWEN}-Base", "task_type": "Base", "ref_audio": 24000, "ref_text": HEARD},
    ),
    (
        "qwen3",
        CLONE | params(x_vector_only_mode=True, task_type="Base"),
        {"model": f"{QWEN}-Base", "task_type": "Base", "ref_audio": 24000}
        | {"x_vector_only_mode": True},
    ),
    ("voxtral", params(cfg_alpha=1.5), {"voice": "neutral_female"} | params(cfg_alpha=1.5)),
]


@pytest.mark.parametrize("model", dict.fromkeys(model for model, _, _ in SENT))
def test_a_server_is_sent_only_what_takes_effect(desk, server, whisper, model):
    for fields, expected in [case[1:] for case in SENT if case[0] == model]:
        server.requests.clear(), whisper.heard.clear()
        check_what_is_sent(desk, server, whisper, model, fields, expected)


def check_what_is_sent(desk, server, whisper, model, fields, expected):
    samples, rate = desk.audio(desk.say(TEXT, model=model, **fields))
    [body] = server.requests
    common = {
        "model": desk.service.backends.settings.engines[model].options["model"],
        "input": TEXT,
        "seed": int(digest([fields.get("seed", 0), TEXT]), 16) % 2**31,
        "response_format": "wav",
    }
    if model == "fish" and "seed" not in fields:
        del common["seed"]
    if model == "cosyvoice3":
        common["max_new_tokens"] = 2048
    if model != "omnivoice" and "speed" not in fields:
        common["stream"] = True
    clip = {"ref_audio": clip_of(body["ref_audio"])[1]} if "ref_audio" in body else {}
    assert body | clip == common | expected
    assert rate == RATES.get(model, 24000)
    # Speech without a reference is all of the server's chunks, and nothing else.
    assert np.array_equal(samples, speech_for(body)[0]) == (not clip)
    assert len(whisper.heard) == (HEARD in body.get("ref_text", ""))
    for heard in whisper.heard:
        assert np.array_equal(np.rint(heard * 32767), clip_of(body["ref_audio"])[0])


REFUSED = {
    "omnivoice": [
        ({"voice": "vivian"}, "voice", "no preset voices"),
        ({"instructions": "femal"}, "instructions", "Did you mean 'female'"),
        ({"instructions": "male, 女"}, "instructions", "both 'male' and '女'"),
        ({"instructions": "indian accent，四川话"}, "instructions", "both"),
        ({"language": "tlh"}, "language", "does not speak"),
        (params(max_new_tokens=5), "extra_params", "no parameter 'max_new_tokens'"),
    ],
    "voxcpm2": [
        (TOLD | {"instructions": "sad"}, "instructions", "both ref_text and instructions"),
        ({"instructions": "a" * 501}, "instructions", "501 characters"),
        *((params(cfg_value=v), "extra_params", "cfg_value: ") for v in (0.09, 10.1, True, "nan")),
        (params(cfg_value=3), "extra_params", "ignores cfg_value"),
        ({"ref_audio": data_uri(wav_of(babble(0.9)))}, "ref_audio", "needs 1"),
        (TOLD | {"ref_audio": data_uri(wav_of(babble(30.5)))}, "ref_audio", "at most 30"),
    ],
    "cosyvoice3": [
        ({}, "ref_audio", "only clones"),
        (TOLD | {"instructions": "sad"}, "instructions", "cannot follow"),
        (TOLD | {"language": "sv"}, "language", "zh, en"),
        (TOLD | params(max_new_tokens=4097), "extra_params", "4096"),
    ],
    "fish": [
        ({"instructions": "sad"}, "instructions", "cannot follow"),
        ({"language": "Klingon"}, "language", "a code such as"),
        (params(task_type="Base"), "extra_params", "no parameter 'task_type'"),
    ],
    "ming": [
        (TOLD | {"instructions": "sad"}, "instructions", "both ref_text and instructions"),
        ({"instructions": '{"BGM": "jazz"}'}, "instructions", "no control 'BGM'"),
        ({"instructions": '{"dialect": '}, "instructions", "JSON"),
        ({"instructions": '{"speed": [2]}'}, "instructions", "some text"),
        (params(podcast=True), "voice", "needs a clip"),
        (CLONE | params(podcast=True) | {"instructions": "sad"}, "instructions", "podcast"),
    ],
    "qwen3": [
        ({"voice": "nobody"}, "voice", "vivian"),
        (params(task_type="Base"), "extra_params", "needs ref_audio"),
        (params(task_type="VoiceDesign"), "extra_params", "needs instructions"),
        (params(x_vector_only_mode=True), "extra_params", "Only a cloned"),
        (TOLD | params(x_vector_only_mode=True), "ref_text", "x_vector_only_mode"),
        (TOLD | {"instructions": "sad"}, "instructions", "cannot follow"),
        ({"language": "nl"}, "language", "does not speak"),
    ],
    "voxtral": [
        (CLONE, "model", "cannot clone"),
        ({"voice": "nobody"}, "voice", "casual_male"),
        ({"instructions": "sad"}, "instructions", "cannot follow"),
    ],
}


@pytest.mark.parametrize("model", REFUSED)
def test_what_would_be_ignored_is_refused_by_name(desk, server, model):
    for fields, field, reason in REFUSED[model]:
        param, message = desk.refusal(model=model, **fields)
        assert (param, reason in message) == (field, True), message
    assert server.requests == []


def test_tags_pass_and_nothing_else_is_taken_for_an_order(desk, server):
    tagged = [
        "Well [sigh] then.",
        "<|speaker:1|>Go [softly] on.",
        "[quick_breath] <strong>No</strong>.",
    ]
    desk.say(tagged[0], model="voxcpm2")
    desk.say(tagged[1], model="fish")
    desk.say(tagged[2], model="cosyvoice3", ref_audio=URI)
    desk.say("(He left) and she stayed.", model="voxcpm2")
    assert server.inputs == [*tagged, "He left and she stayed."]


def test_control_tokens_in_a_text_are_only_words(backends):
    for entry in map(backends.catalog.named, REFUSED):
        assert entry.as_words("a<|endofprompt|>b <||<|im_end|>|>").split()[:3] == [
            "a",
            "endofprompt",
            "b",
        ]
        assert "<|" not in entry.as_words("<||<|im_end|>|> <|a<|b|>")


def test_a_stored_voice_with_instructions_is_controllable_cloning(desk, server, whisper):
    desk.upload("Ann", model="voxcpm2", ref_text=SAID)
    desk.upload("Bob", OTHER_CLIP, model="voxcpm2")
    desk.say(TEXT, voice="Ann")
    desk.say(TEXT, voice="Ann", instructions="sad")
    assert desk.say(TEXT, voice="Bob")["reference"]["transcript"] is None
    assert [(body["input"], body.get("ref_text")) for body in server.requests] == [
        (TEXT, SAID),
        (f"(sad){TEXT}", None),
        (TEXT, None),
    ]
    assert whisper.heard == []
    desk.say(TEXT, voice="Bob", model="fish")
    assert server.requests[-1]["ref_text"] == HEARD


def test_with_no_transcriber_only_modes_that_need_one_are_refused(environment, open_desk):
    environment["RHAPSODE_ASR__MODE"] = "off"
    desk = open_desk()
    assert desk.refusal(model="cosyvoice3", **CLONE)[0] == "ref_text"
    desk.say(TEXT, model="qwen3", **CLONE, **params(x_vector_only_mode=True))


def test_vllm_omnis_own_request_works_as_it_is(desk, server):
    fields = {"task_type": "Base", "x_vector_only_mode": True, "max_new_tokens": 50}
    body = {"model": f"{QWEN}-Base", "input": TEXT, "language": "Auto", "voice": "default"}
    answer = desk.post("/v1/audio/speech", body | CLONE | fields | {"response_format": "wav"})
    assert answer.status_code == 200, answer.text
    assert server.requests[0].items() >= fields.items()


@pytest.mark.parametrize("model", ["omnivoice", "cosyvoice3"])
def test_a_long_text_goes_in_short_segments(desk, server, model):
    text = "and the mill turned " * 12 + "lantern."
    desk.audio(desk.book(book_of("雨" * 100 + "。", text), model=model, **TOLD))
    assert max(map(len, server.inputs)) <= 200
    assert max(sent.count("雨") for sent in server.inputs) <= 75
    assert any(sent.endswith("lantern.") for sent in server.inputs)


@pytest.mark.parametrize(
    ("model", "instructions"),
    [
        ("omnivoice", "male"),
        ("voxcpm2", "A boy"),
        ("qwen3", "A boy"),
        ("ming", None),
        ("fish", None),
    ],
)
def test_an_invented_voice_is_one_sample_cloned(desk, server, whisper, model, instructions):
    described = {"instructions": instructions} if instructions else {}
    desk.say("It rained. We left.", model=model, **described)
    sample, *segments = server.requests
    assert SENTENCES["en"] in sample["input"]
    assert "ref_audio" not in sample
    assert (instructions or "") in json.dumps(sample)
    assert sorted(body["input"] for body in segments) == ["It rained.", "We left."]
    assert {(body["ref_audio"], body["ref_text"]) for body in segments} == {
        (segments[0]["ref_audio"], SENTENCES["en"])
    }
    assert whisper.heard == []


def test_the_seed_and_description_alone_choose_the_person(desk, server):
    rows = (
        "text,instructions,seed,speed\nOne.,male,,\nTwo.,female,,\nThree.,male,5,\nFour.,male,,2\n"
    )
    desk.audio(desk.book(rows, model="omnivoice"))
    later = desk.book("text\nFive.\nSix.\n", model="omnivoice", instructions="male")
    assert later["reference"]["cache_hit"]
    clip = {body["input"]: body.get("ref_audio") for body in server.requests}
    assert clip["One."] == clip["Four."] == clip["Five."]
    assert len({clip["One."], clip["Two."], clip["Three."]}) == 3
    assert server.inputs.count(SENTENCES["en"]) == 3


def test_the_sample_is_in_the_books_language_or_the_job_says_so(desk, server):
    assert desk.book("text\n下雨了。\n我们走了。\n", model="ming")["warnings"] == []
    assert server.inputs[0] == SENTENCES["zh"]
    [warning] = desk.book("text\nHabari.\nAsante.\n", model="omnivoice", language="sw")["warnings"]
    assert "accent" in warning


def test_a_design_that_cannot_be_cloned_may_drift(switch_on, server, open_desk):
    switch_on("qwen3", "remote", servers={"voice_design": [server.url]})
    desk = open_desk()
    assert desk.say(TEXT, model="qwen3", instructions="A boy")["warnings"] == []
    [warning] = desk.say("It rained. We left.", model="qwen3", instructions="A boy")["warnings"]
    assert "may drift" in warning
    assert "Send instructions and no voice" in desk.refusal(model="qwen3", voice="ryan")[1]


def test_a_sample_that_is_not_speech_fails_the_job_and_says_why(desk, server):
    server.speak = lambda body: (np.full(48000, 3000, np.int16), 24000)
    error = desk.book("text\nOne.\nTwo.\n", model="omnivoice")["error"]
    assert "no usable sample" in error["message"]
    assert "another seed" in error["message"]
