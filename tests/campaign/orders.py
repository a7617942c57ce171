"""What is asked for. Between them, these pass through every stage and every format of a book."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from tests.campaign.stand_ins import FETCHED
from tests.support.clips import babble, wav_of

Row = tuple[str, str, str, float]  # Its chapter, text, voice and pause.


@dataclass(frozen=True)
class Order:
    name: str  # Equal for orders whose files should be.
    rows: Sequence[Row]
    fields: Mapping[str, str] = field(default_factory=dict)
    clip: bytes | None = None
    cause_of_failure: str | None = None  # Of its last row, which is a chapter of its own.
    is_batched: bool = False  # Its editions are then sent as one batch.
    is_edited: bool = False  # Its second edition is then made by editing its project.

    @property
    def second_edition(self) -> Self:
        """It needs the first's cached chapters, its cached takes, and its voice."""
        chapter, _, voice, _ = self.rows[-1]
        rows = [*self.rows, (chapter, "And one line more.", voice, 0.1)]
        return replace(self, name=f"{self.name}, second edition", rows=rows)

    @property
    def files(self) -> dict[str, tuple[str, bytes]]:
        lines = ["chapter,text,voice,pause", *(",".join(map(str, row)) for row in self.rows)]
        clip = {"ref_audio": ("clip.wav", self.clip)} if self.clip else {}
        return {"file": ("book.csv", "\n".join(lines).encode())} | clip


def _rows(chapters: int, each: int, voices: Sequence[str] = ("",), pause: float = 0.1) -> list[Row]:
    return [
        (f"Part {part}", f"Line {line} of part {part}.", voices[line % len(voices)], pause)
        for part in range(chapters)
        for line in range(each)
    ]


PLAIN = Order("plain", _rows(2, 3, ("low", "high")), {"subtitles": "true"})
CLONED = Order("cloned", _rows(2, 4), {"format": "flac", "proof": "true"}, wav_of(babble(2)))
BOUND = Order("bound", _rows(3, 2), {"format": "m4b"}, is_batched=True)
FEWEST_ORDERS = (PLAIN, CLONED, BOUND)  # That still pass through every stage.
ORDERS = (
    *FEWEST_ORDERS,
    Order("of several blocks", _rows(1, 4, pause=45)),
    Order("for the slow lane", _rows(1, 4, pause=45), {"format": "flac"}),
    Order("cloned and bound", _rows(2, 2), {"format": "m4b"}, wav_of(babble(2, 500))),
    Order("cloned in the background", _rows(2, 2), {"background": "true"}, wav_of(babble(2, 300))),
    Order("edited", _rows(3, 2), is_edited=True),
    Order("in a batch", _rows(2, 3), is_batched=True),
    Order("proofed", _rows(2, 3), {"format": "opus", "proof": "true"}),
    Order("mastered", _rows(1, 4), {"format": "mp3", "master": "podcast"}),
)


def in_a_voice_to_download(number: int) -> Order:
    return Order("downloaded", _rows(1, 2, [f"{FETCHED}{number}"]))


def poisoned(word: str, cause: str) -> Order:
    rows = [*PLAIN.rows, ("Poison", f"It will {word}.", "low", 0.1)]
    return replace(PLAIN, rows=rows, cause_of_failure=cause)
