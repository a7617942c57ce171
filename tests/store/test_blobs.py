import io
import random
import sys
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx2
import pytest

from configs.loading import load_settings
from store.blobs import open_blobs
from store.errors import BlobMissingError, StoreUnavailableError
from tests.support.faulty_servers import running

on_every_storage = pytest.mark.parametrize("backend", ["embedded", "s3"], indirect=True)


@pytest.fixture
def blobs(settings):
    opened = open_blobs(settings)
    opened.prepare()
    return opened


@on_every_storage
@pytest.mark.parametrize("size", [1, 70_000, 9 * 2**20], ids=["byte", "take", "multipart"])
def test_a_blob_reads_back_whole(blobs, size):
    content = random.Random(size).randbytes(size)
    blobs.put("takes/ab/clip.wav", io.BytesIO(content))
    assert b"".join(blobs.read("takes/ab/clip.wav")) == content
    assert blobs.size("takes/ab/clip.wav") == size


@on_every_storage
@pytest.mark.parametrize(("start", "stop"), [(0, 1), (3, 7), (9, 10), (4, None)])
def test_a_span_reads_back(blobs, start, stop):
    blobs.put("digits", io.BytesIO(b"0123456789"))
    assert b"".join(blobs.read("digits", start, stop)) == b"0123456789"[start:stop]


@on_every_storage
def test_the_same_file_can_be_put_again(blobs):
    content = io.BytesIO(b"twice")
    blobs.put("first", content)
    blobs.put("second", content)
    assert b"".join(blobs.read("second")) == b"twice"


@on_every_storage
def test_a_deleted_blob_is_missing_and_can_be_deleted_again(blobs):
    blobs.put("gone", io.BytesIO(b"x"))
    blobs.delete("gone")
    blobs.delete("gone")
    assert blobs.size("gone") is None
    with pytest.raises(BlobMissingError):
        blobs.read("gone")


@on_every_storage
def test_an_interrupted_put_leaves_nothing(blobs, settings):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        blobs.put("half", Failing(b"content"))
    assert blobs.size("half") is None
    assert not list(settings.home.rglob("*.partial"))


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere, gc removes it.")
def test_a_writer_that_is_killed_would_leave_no_file(blobs, settings):
    class Looking(io.BytesIO):
        def read(self, size=-1):
            seen.extend((settings.home / "data/blobs/takes").iterdir())
            return super().read(size)

    seen = []
    blobs.put("takes/new", Looking(b"content"))
    assert seen == []
    blobs.put("takes/new", io.BytesIO(b"replaced"))
    assert b"".join(blobs.read("takes/new")) == b"replaced"


def test_links_are_signed_for_the_public_endpoint(use_s3, environment, seaweedfs):
    public = f"http://localhost:{seaweedfs.port}"
    blobs = open_blobs(
        load_settings(environ=environment | {"RHAPSODE_S3__PUBLIC_ENDPOINT": public})
    )
    blobs.prepare()
    blobs.put("clip.wav", io.BytesIO(b"0123456789"))
    link = blobs.link("clip.wav", 'Zoë"; x.wav', "audio/wav")
    assert link.startswith(public)
    response = httpx2.get(link, headers={"Range": "bytes=2-4"})
    assert (response.status_code, response.content) == (206, b"234")
    assert response.headers["Content-Disposition"].endswith("''Zo%C3%AB%22%3B%20x.wav")
    assert response.headers["Content-Type"] == "audio/wav"
    assert httpx2.get(link.partition("?")[0]).status_code == 403


@pytest.mark.parametrize("size", [70_000, 9 * 2**20], ids=["take", "multipart"])
def test_a_wav_has_the_type_that_seaweedfs_does_not_compress(use_s3, environment, size):
    blobs = open_blobs(load_settings(environ=environment))
    blobs.prepare()
    blobs.put("clip.wav", io.BytesIO(bytes(size)))
    stored = blobs._client.head_object(**blobs._address("clip.wav"))
    assert stored["ContentType"] == "audio/vnd.wave"


def test_wrong_keys_are_an_outage_that_names_the_remedy(use_s3, environment, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreUnavailableError, match="AWS keys"):
        open_blobs(load_settings(environ=environment)).prepare()


@pytest.mark.timeout(120)
def test_an_answer_cut_within_its_first_line_is_an_outage(environment, monkeypatch):
    class Cutting(BaseRequestHandler):
        def handle(self):
            self.request.recv(1 << 16)
            self.request.sendall(b"HTTP/1.1 100 Cont")

    with running(ThreadingTCPServer(("127.0.0.1", 0), Cutting)) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_address[1]}")
        settings = load_settings(environ=environment | {"RHAPSODE_STORAGE_URL": "s3://tests/cut"})
        with pytest.raises(StoreUnavailableError):
            open_blobs(settings).put("clip", io.BytesIO(b"0123456789"))


def test_a_folder_that_cannot_be_made_is_named(environment, tmp_path):
    (tmp_path / "file").touch()
    settings = load_settings(
        environ=environment | {"RHAPSODE_STORAGE_URL": f"file://{tmp_path}/file/x"}
    )
    with pytest.raises(StoreUnavailableError, match=f"{tmp_path}/file/x"):
        open_blobs(settings).prepare()
