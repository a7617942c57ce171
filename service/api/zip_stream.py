from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from zipfile import ZIP_DEFLATED, ZipFile

from models.audio.pipe import Pipe

_LARGE_BYTES = 2**30  # Well short of what needs 64-bit sizes, which must be chosen beforehand.


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    content: Iterable[bytes]


def zipped(members: Iterable[Member]) -> Iterator[bytes]:
    """A ZIP, a piece at a time. The same members give the same bytes."""
    pipe = Pipe()
    # Audio hardly shrinks. It is deflated only so that a reader can tell where a member ends.
    with ZipFile(pipe.file, "w", ZIP_DEFLATED, compresslevel=0) as archive:
        for member in members:
            with archive.open(member.name, "w", force_zip64=member.size > _LARGE_BYTES) as file:
                for piece in member.content:
                    file.write(piece)
                    yield pipe.drain()
    yield pipe.drain()
