"""Opens a read-along EPUB as a reading system would, and has EPUBCheck judge it."""

import posixpath
import subprocess
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from tests.support.servers import program


@dataclass
class Clip:
    page: str
    text: str
    audio: str
    begin: float
    end: float


class ReadAlong:
    def __init__(self, path):
        self.zip = ZipFile(path)
        self.xml = cache(lambda name: fromstring(self.zip.read(name)))
        self.path = self.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
        self.package = self.xml(self.path)
        self._items = {item.get("id"): item for item in self.package.findall(".//{*}item")}
        self._spine = [self._items[e.get("idref")] for e in self.package.findall(".//{*}itemref")]

    @property
    def pages(self):
        return [_resolve(self.path, item.get("href")) for item in self._spine]

    @property
    def contents(self):
        (item,) = (e for e in self._items.values() if "nav" in e.get("properties", "").split())
        page = self.xml(_resolve(self.path, item.get("href")))
        return [link.text for link in page.find(".//{*}nav").findall(".//{*}a")]

    def metadata(self, name):
        found = self.package.findall(f".//{{*}}{name}") if ":" not in name else []
        return [e.text for e in found or self.package.findall(f".//{{*}}meta[@property='{name}']")]

    def clips(self):
        """Yields them in the order in which they are played."""
        for overlay in filter(None, (item.get("media-overlay") for item in self._spine)):
            path, by_id = _resolve(self.path, self._items[overlay].get("href")), None
            for text, audio in self.xml(path).findall(".//{*}par"):
                page, _, anchor = _resolve(path, text.get("src")).partition("#")
                by_id = by_id or {each.get("id"): each for each in self.xml(page).iter()}
                words = " ".join("".join(by_id[anchor].itertext()).split())
                times = (_seconds(audio.get(edge)) for edge in ("clipBegin", "clipEnd"))
                yield Clip(page, words, _resolve(path, audio.get("src")), *times)


def epubcheck(path):
    """Returns its errors and warnings. Debian's `epubcheck` is a link to the JAR file."""
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss4m"]
    command = [program("java"), *quick_start, "-jar", program("epubcheck"), "--failonwarnings"]
    result = subprocess.run([*command, path], capture_output=True, text=True, check=False)
    assert "Check finished" in result.stderr or "No errors" in result.stdout, result
    return result.stderr.splitlines() if result.returncode else []


def _resolve(base, href):
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(href)))


def _seconds(clock):
    hours, minutes, seconds = map(float, clock.split(":"))
    return 3600 * hours + 60 * minutes + seconds
