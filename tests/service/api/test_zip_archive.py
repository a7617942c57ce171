import hashlib
import io
import random
import zlib
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.api.zip_archive import Member, ZipArchive
from store.blobs.checksums import BLOCK_BYTES, checksums_of, combined_crc32


def member(name, content):
    sha256 = hashlib.sha256(content).hexdigest()
    return Member(name, len(content), zlib.crc32(content), sha256, lambda a, b: [content[a:b]])


class RemoteFile(io.RawIOBase):
    """Reads an archive by ranges, so that it never has to be made whole."""

    def __init__(self, archive):
        self.archive, self.position = archive, 0

    def seekable(self):
        return True

    def seek(self, offset, whence=0):
        self.position = offset + (0, self.position, self.archive.size)[whence]
        return self.position

    def read(self, size=-1):
        stop = self.archive.size if size < 0 else min(self.archive.size, self.position + size)
        content = b"".join(self.archive.read(self.position, stop))
        self.position = stop
        return content


@given(
    st.dictionaries(st.text("aé /字", min_size=1), st.binary(max_size=40), max_size=4), st.data()
)
def test_zipfile_reads_the_archive_and_any_range_is_a_slice_of_it(files, data):
    archive = ZipArchive(lambda: (member(*file) for file in files.items()))
    whole = b"".join(archive.read(0, archive.size))
    with ZipFile(io.BytesIO(whole)) as opened:
        assert {name: opened.read(name) for name in opened.namelist()} == files
    start, stop = sorted(data.draw(st.integers(0, archive.size)) for _ in range(2))
    assert len(whole) == archive.size
    assert b"".join(archive.read(start, stop)) == whole[start:stop]


def test_sizes_and_offsets_past_four_gigabytes():
    huge = Member("huge", 2**32 + 5, 0, "", lambda start, stop: [bytes(stop - start)])
    archive = ZipArchive(lambda: [member("first", b"1"), huge, member("last", b"22")])
    with ZipFile(RemoteFile(archive)) as opened:
        assert [each.file_size for each in opened.infolist()] == [1, huge.size, 2]
        assert (opened.open("huge").read(3), opened.read("last")) == (bytes(3), b"22")


def test_more_members_than_a_plain_zip_can_count():
    members = [member("a", b"")] * 2**16
    archive = ZipArchive(lambda: members)
    end = b"".join(archive.read(archive.size - 98, archive.size))
    assert (end[:4], int.from_bytes(end[32:40], "little")) == (b"PK\6\6", 2**16)


@pytest.mark.parametrize("size", [0, 1, BLOCK_BYTES, BLOCK_BYTES + 1, 3 * BLOCK_BYTES - 12_345])
def test_the_checksum_of_a_file_follows_from_those_of_its_blocks(size):
    content = random.Random(size).randbytes(size)
    assert combined_crc32(checksums_of(io.BytesIO(content)), size) == zlib.crc32(content)
