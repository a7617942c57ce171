"""Real takes of sentences drawn from the whole of a book, kept in a folder between runs."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from books.manuscripts.reader import ReadOptions, read_manuscript
from configs.loading import load_settings
from models.audio.samples import Audio, from_pcm, to_pcm
from models.audio.wav import read_wav, wav_bytes
from models.catalog import Catalog, VoiceRequest
from models.engines.protocol import Engine, make_engine
from models.hub import quietly
from models.text.pipeline import TextPipeline
from models.text.script import Diagnostics
from models.utterance import Utterance, take_key

RATE_BYTES = slice(24, 28)  # In a WAV's header.


@dataclass(frozen=True)
class Take:
    text: str
    audio: Audio

    @property
    def seconds(self) -> float:
        return len(self.audio.samples) / self.audio.sample_rate


class Speaker:
    """One voice, whose takes are kept in a folder."""

    def __init__(self, voice: str, folder: Path) -> None:
        self._casting = Catalog(load_settings(None)).cast(VoiceRequest(voice=voice))
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def sentences(self, lines: Iterable[str]) -> list[str]:
        pipeline = TextPipeline(self._casting.language, self._casting.entry.max_characters)
        return [
            phrase.spoken for line in lines for phrase in pipeline.phrases(line) if phrase.spoken
        ]

    def say(self, text: str) -> Take:
        utterance = Utterance(text, self._casting.manner)
        path = self._folder / f"{take_key('', self._casting.entry.name, utterance)}.wav"
        if not path.exists():
            [audio] = self._engine.speak([utterance])
            assert isinstance(audio, Audio)
            part = path.with_suffix(".part")
            part.write_bytes(wav_bytes(to_pcm(audio.samples), audio.sample_rate))
            part.replace(path)
        wav = path.read_bytes()
        return Take(text, Audio(from_pcm(read_wav(wav)), int.from_bytes(wav[RATE_BYTES], "little")))

    @cached_property
    def _engine(self) -> Engine:
        engine, voice = make_engine(self._casting.entry, "cpu"), self._casting.voice
        engine.load(voice.name, voice.fingerprint, quietly)
        return engine


def takes_of(book: Path, voice: str, minutes: float, folder: Path) -> Iterator[Take]:
    """In an order that is random and always the same, until there is this much speech."""
    speaker = Speaker(voice, folder)
    with (
        book.open("rb") as file,
        read_manuscript(file, book.name, ReadOptions(), Diagnostics()) as script,
    ):
        texts = speaker.sentences(line.text for chapter in script for line in chapter.lines)
    random.Random(voice).shuffle(texts)
    seconds = 0.0
    for take in map(speaker.say, texts):
        yield take
        seconds += take.seconds
        if seconds >= 60 * minutes:
            return
