"""Real takes of sentences drawn from the whole of a book, kept in a folder between runs."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from configs.loading import load_settings
from models.audio.samples import Audio, from_pcm, to_pcm
from models.audio.wav import read_wav, wav_bytes
from models.catalog import Catalog, Direction
from models.engines.protocol import make_engine
from models.hub import quietly
from models.text.saying import Reader
from models.text.script import Findings
from models.utterance import Utterance, take_key
from service.manuscripts.book import Book
from service.manuscripts.reading import Reading, read_manuscript

RATE_BYTES = slice(24, 28)  # In a WAV's header.


@dataclass(frozen=True)
class Take:
    text: str
    audio: Audio

    @property
    def seconds(self) -> float:
        return len(self.audio.samples) / self.audio.sample_rate


def takes_of(book: Path, voice: str, minutes: float, folder: Path) -> Iterator[Take]:
    """In an order that is random and always the same, until there is this much speech."""
    casting = Catalog(load_settings(None)).cast(Direction(voice=voice))
    entry, engine = casting.entry, None
    reader = Reader(casting.language, entry.max_characters)
    with book.open("rb") as file:
        script = read_manuscript(file, book.name, Reading(), Book(), Findings())
        lines = [line.text for chapter in script for line in chapter.lines]
    texts = [phrase.spoken for line in lines for phrase in reader.phrases(line) if phrase.spoken]
    random.Random(voice).shuffle(texts)
    folder.mkdir(parents=True, exist_ok=True)
    seconds = 0.0
    for text in texts:
        utterance = Utterance(text, casting.manner)
        path = folder / f"{take_key('', entry.name, utterance)}.wav"
        if not path.exists():
            engine = engine or make_engine(entry, "cpu")
            engine.load(casting.voice.name, casting.voice.fingerprint, quietly)
            [audio] = engine.speak([utterance])
            assert isinstance(audio, Audio)
            path.write_bytes(wav_bytes(to_pcm(audio.samples), audio.sample_rate))
        wav = path.read_bytes()
        take = Take(text, Audio(from_pcm(read_wav(wav)), int.from_bytes(wav[RATE_BYTES], "little")))
        yield take
        seconds += take.seconds
        if seconds >= 60 * minutes:
            return
