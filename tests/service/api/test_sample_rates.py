import numpy as np
import pytest

from tests.support.decoding import decode
from tests.support.harness import samples_of


@pytest.mark.parametrize(("name", "format_tag"), [("mulaw", 7), ("alaw", 6)])
def test_telephone_prompts_are_8_khz_wav_on_every_route(service, name, format_tag):
    jobs = [
        service.say("Press one.", sample_rate=8000),
        service.say("Press one.", response_format=name),
        service.book("id,text\nmenu,Press one.\n", format=name, per_row=True),
    ]
    service.finish_everything()
    plain, *files = (service.files(job_id) for job_id in jobs)
    assert [list(each) for each in files] == [["speech.wav"], ["menu.wav"]]
    expected, _ = samples_of(plain["speech.wav"])
    for (content,) in (each.values() for each in files):
        samples, rate = samples_of(content)
        assert (rate, content[20], len(samples)) == (8000, format_tag, len(expected))
        assert np.abs(samples - expected).max() <= 1024  # This is the code's largest step.


@pytest.mark.parametrize(
    "fields",
    [
        {"sample_rate": 11025},
        {"sample_rate": 48000, "format": "mp3"},
        {"sample_rate": 48000, "master": "podcast"},
    ],
)
def test_a_book_has_the_rate_that_was_asked_for(service, fields):
    job_id = service.book("text\nPress one.\n", **fields)
    service.finish_everything()
    assert decode(*service.files(job_id).values()).rate == fields["sample_rate"]


def test_a_rate_that_cannot_be_met_is_refused(service):
    for fields in (
        {"sample_rate": 16000, "format": "mulaw"},
        {"sample_rate": 22050, "format": "opus"},
        {"sample_rate": 48000, "master": "acx"},
        {"sample_rate": 8},
    ):
        assert service.post_book("text\nGo.\n", **fields).json()["error"]["param"] == "sample_rate"
