"""Finishes a read-along EPUB: it adds the audio to the draft, and the times of each sentence."""

import json
import shutil
import zipfile
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice, pairwise
from typing import IO, Any
from xml.etree.ElementTree import Element

from books.editing.text import plain_text
from books.read_along.documents import add, as_bytes, link, parse_xml
from books.read_along.draft import INDEX, OVERLAY_TYPE, zip_entry
from books.read_along.package_document import PackageDocument
from books.read_along.sentences import letters_of
from models.audio.subtitles import TimedText, time_words

# Raise it when the same draft and chapters would give another book.
OVERLAYS_VERSION = 1
# A clip begins this long before its sound, so that a player which seeks late cuts nothing off.
LEAD_SECONDS = 0.1


@dataclass(frozen=True)
class NarratedChapter:
    seconds: float
    size: int
    texts: Iterable[TimedText]  # There is one for each segment.


@dataclass(frozen=True)
class _Clip:
    page: str
    id: str
    audio: str
    begin_ms: int
    end_ms: int


def write_epub(
    file: IO[bytes],
    draft_file: IO[bytes],
    chapters: Sequence[NarratedChapter],
    audio_files: Iterable[IO[bytes]],
    narrator: str,
    disclosure: str,
    on_progress: Callable[[], None],
) -> None:
    with (
        zipfile.ZipFile(draft_file) as draft,
        draft.open(INDEX) as index,
        zipfile.ZipFile(file, "w") as epub,
    ):
        lines = map(json.loads, index)
        header = next(lines)
        path, folder = header["package"], header["folder"]
        package = PackageDocument(parse_xml(draft.read(path).decode(), path), path)
        epub.writestr(zip_entry("mimetype"), "application/epub+zip")
        for name in draft.namelist():
            on_progress()
            if name not in (INDEX, path):
                with draft.open(name) as member:
                    _copy(member, draft.getinfo(name).file_size, epub, name)
        audio_paths = [f"{folder}/audio-{n:04}.mp3" for n in range(1, len(chapters) + 1)]
        clips = (
            clip
            for chapter, sentences in groupby(lines, lambda line: line[0])
            for clip in _clips(chapters[chapter], sentences, audio_paths[chapter])
        )
        _add_overlays(epub, package, folder, clips)
        for name, chapter, audio in zip(audio_paths, chapters, audio_files, strict=True):
            _copy(audio, chapter.size, epub, name)
            package.add_item(name, "audio/mpeg")
        package.add_meta("media:narrator", narrator)
        package.remove_metadata(lambda each: each.get("name") == "ai-narration")
        add(package.metadata, "meta", name="ai-narration", content=disclosure)
        epub.writestr(zip_entry(path), as_bytes(package.root))


def _copy(source: IO[bytes], size: int, epub: zipfile.ZipFile, name: str) -> None:
    entry = zip_entry(name)
    entry.file_size = size  # By this, the library knows whether it needs ZIP64.
    with epub.open(entry, "w") as member:
        shutil.copyfileobj(source, member)


def _clips(chapter: NarratedChapter, sentences: Iterable[Any], audio: str) -> Iterator[_Clip]:
    """Yield clips that run without a gap from the file's start to its end, pauses and all."""
    texts, last_end = iter(chapter.texts), 0.0
    starts: list[tuple[str, str, int]] = []
    for _, segments, fragments in sentences:
        own = list(islice(texts, segments))
        counts = [letters for _, _, letters in fragments]
        for (page, id_, _), (before, start) in zip(fragments, _edges(own, counts), strict=True):
            before = last_end if before is None else before
            begin_ms = round(1000 * max(start - LEAD_SECONDS, (before + start) / 2))
            starts.append((page, id_, max(begin_ms, starts[-1][2] + 1) if starts else 0))
        last_end = own[-1].end_seconds
    end = "", "", max(int(1000 * chapter.seconds), starts[-1][2] + 1)
    for (page, id_, begin_ms), (_, _, end_ms) in pairwise([*starts, end]):
        yield _Clip(page, id_, audio, begin_ms, end_ms)


def _edges(
    texts: Sequence[TimedText], counts: Sequence[int]
) -> Iterator[tuple[float | None, float]]:
    """Yield when the word before each fragment ends, and when the fragment's own sound starts."""
    yield None, texts[0].start_seconds
    if len(counts) == 1:
        return
    words = [
        word
        for text in texts
        for word in time_words(
            plain_text(text.source), text.start_seconds, text.end_seconds, text.said, text.pauses
        )
    ]
    letters_until = list(accumulate(len(letters_of(word.text)) for word in words))
    for count in counts[1:]:
        index = min(bisect_right(letters_until, count), len(words) - 1)
        yield words[max(0, index - 1)].end_seconds, words[index].start_seconds


def _add_overlays(
    epub: zipfile.ZipFile, package: PackageDocument, folder: str, clips: Iterable[_Clip]
) -> None:
    items, total_ms = package.items(), 0
    for number, (page, own) in enumerate(groupby(clips, lambda clip: clip.page), start=1):
        path, page_ms = f"{folder}/overlay-{number:04}.smil", 0
        root = Element("smil", xmlns="http://www.w3.org/ns/SMIL", version="3.0")
        body = add(root, "body")
        for clip in own:
            pair = add(body, "par", id=f"par-{len(body) + 1}")
            add(pair, "text", src=link(path, page, clip.id))
            times = {"clipBegin": _clock(clip.begin_ms), "clipEnd": _clock(clip.end_ms)}
            add(pair, "audio", None, src=link(path, clip.audio), **times)
            pair.tail = "\n"
            page_ms += clip.end_ms - clip.begin_ms
        epub.writestr(zip_entry(path), as_bytes(root))
        overlay = package.add_item(path, OVERLAY_TYPE)
        items[page].set("media-overlay", overlay.attrib["id"])
        package.add_meta("media:duration", _clock(page_ms), overlay)
        total_ms += page_ms
    package.add_meta("media:duration", _clock(total_ms))


def _clock(ms: int) -> str:
    return f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
