"""Real speech, from the command a user gives, judged by Whisper."""

import io
import re

import jiwer
import pytest
import soundfile
import soxr

from tests.support.servers import missing

CHAPTERS = {
    "01-morning.wav": [
        "The baker opened her shop before the sun was up. She carried warm bread to the window.",
        "A boy stopped outside and counted the money in his pocket.",
    ],
    "02-evening.wav": [
        "When the rain began, the fishermen pulled their boats onto the sand.",
        "They walked home together along the old stone wall. Nobody said a word about the storm.",
    ],
}
BOOK = "chapter,text\n" + "".join(
    f'{name[3:-4]},"{text}"\n' for name, texts in CHAPTERS.items() for text in texts
)


@pytest.fixture(scope="module")
def listen():
    try:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        processor = WhisperProcessor.from_pretrained("openai/whisper-base")
        model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-base")
    except (ImportError, OSError) as error:
        missing(f"whisper-base ({error})")

    def listen(wav):
        samples, rate = soundfile.read(io.BytesIO(wav), dtype="float32")
        inputs = processor(
            soxr.resample(samples, rate, 16000), sampling_rate=16000, return_tensors="pt"
        )
        tokens = model.generate(inputs.input_features, language="en")
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    return listen


def words(text):
    return " ".join(re.findall(r"[a-z]+", text.lower()))


def test_whisper_hears_the_words_and_any_deployment_gives_the_same_bytes(
    piper_shell, listen, use_servers, environment
):
    shell, book = piper_shell, piper_shell.write("book.csv", BOOK)
    shell.run("render", book, "-o", "embedded", "--workers", "1")
    files = shell.files("embedded")
    assert list(files) == list(CHAPTERS)
    said = [words(" ".join(texts)) for texts in CHAPTERS.values()]
    heard = [words(listen(wav)) for wav in files.values()]
    assert jiwer.wer(said, heard) <= 0.10, heard
    assert [text.split()[-1] for text in heard] == ["pocket", "storm"]

    stores = {name: value for name, value in environment.items() if name.endswith("_URL")}
    job = shell.run("render", book, "-o", "servers", "--workers", "2", "--json", **stores).json
    assert job["progress"]["cached"] == 0
    assert job["outputs"][0]["url"].startswith(stores["AWS_ENDPOINT_URL"])
    assert shell.files("servers") == files
