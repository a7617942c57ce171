"""Changes a file inside its containers, so that no checksum stops the damage from being read."""

import re
import struct
import zlib

from tests.fuzzing.samples import members
from tests.support.manuscripts import zipped

_TOKEN = re.compile(rb'<[^<>]*>|"[^"\n]*"|\w+|\s+|.', re.DOTALL)
_VALUE = re.compile(rb'(?<==")[^"]*|(?<=>)[^<>]+(?=<)|\d+')
_ODD_TEXTS = (
    *"\0\r\n\t\"',;|<>&[](){}*_`#%\\/-.:= \x0c\x85\xad\u2028\ufeff\u0301İßſ²½Ⅻ٣〇😀\U000f0000",
    *("", "\n\n", "0", "-1", "1e999", "nan", "9" * 30, "9" * 5000, "XFD1048576", "../..", "%00"),
    *("&#0;", "&#xD800;", "&#x110000;", "_xD800_", "_x0000_", '"\\ud800"', "<!--", "<![CDATA["),
    *("<![x[", "<?", '<!DOCTYPE a [<!ENTITY b "c">]>', "</p>", "<b>", "Chapter ", "sep=;\n"),
)
_ODD = [*(text.encode() for text in _ODD_TEXTS), b"\xff", b"\xe9", b"\xed\xa0\x80"]
_ODD_WORDS = (0, 1, 0x7F, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF)
_ENCODINGS = ("utf-16", "utf-16-be", "utf-32", "cp1252", "shift_jis")


def mutated(content, random, repeats):
    """A run of tokens may be repeated `repeats` times, which finds what is slow or recursive."""
    if content.startswith(b"PK") and random.random() < 0.9:
        files = members(content)
        name = random.choice(list(files))
        if random.random() < 0.05:
            del files[name]
        else:
            files[name] = mutated(files[name], random, repeats)
        return zipped(files)
    if content.startswith(b"\x89PNG"):
        return _with_png_checksums(_change_bytes(content, random))
    if b"\0" in content:
        return _change_bytes(content, random)
    changes = [_insert, _replace_value, _replace_value, _delete, _move]
    for change in random.choices(changes, k=random.choice((1, 1, 2, 4, 8))):
        content = change(content, random)
    if random.random() < 0.2:
        content = _repeat(content, random, repeats)
    if random.random() < 0.05:
        content = content.decode(errors="replace").encode(random.choice(_ENCODINGS), "replace")
    return content


def _cut(content, random):
    """What is before a few tokens, those tokens, and what is after them."""
    tokens = _TOKEN.findall(content)
    start = random.randint(0, len(tokens))
    stop = start + random.choice((1, 1, 2, 3, 8))
    return b"".join(tokens[:start]), b"".join(tokens[start:stop]), b"".join(tokens[stop:])


def _insert(content, random):
    at = random.randint(0, len(content))
    return content[:at] + random.choice(_ODD) + content[at:]


def _replace_value(content, random):
    values = list(_VALUE.finditer(content))
    if not values:
        return content
    old = random.choice(values)
    new = random.choice([random.choice(_ODD), random.choice(values)[0]])
    return content[: old.start()] + new + content[old.end() :]


def _delete(content, random):
    before, _, after = _cut(content, random)
    return before + after * (random.random() < 0.9)


def _move(content, random):
    before, middle, after = _cut(content, random)
    return before + _cut(content, random)[1] + middle + after


def _repeat(content, random, repeats):
    before, middle, after = _cut(content, random)
    unit = random.choice([middle, middle, random.choice(_ODD), middle + random.choice(_ODD)])[:40]
    return before + unit * (repeats // max(1, len(unit) // 4)) + after


def _change_bytes(content, random):
    changed = bytearray(content)
    for _ in range(random.choice((1, 2, 8))):
        # Headers are at either end.
        near = random.randrange(min(len(changed), 120))
        at = random.choice([near, near, len(changed) - 1 - near, random.randrange(len(changed))])
        word = struct.pack(random.choice("<>") + "I", random.choice(_ODD_WORDS))
        new = random.choice([word, random.randbytes(1), bytes([changed[at] ^ 1])])
        changed[at : at + len(new)] = new
    return bytes(changed[: random.randrange(len(changed))] if random.random() < 0.1 else changed)


def _with_png_checksums(content):
    mended, at = bytearray(content), 8
    while (end := at + 8 + int.from_bytes(mended[at : at + 4])) + 4 <= len(mended):
        mended[end : end + 4] = zlib.crc32(mended[at + 4 : end]).to_bytes(4)
        at = end + 4
    return bytes(mended)
