import io
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import httpx2
import pytest
from botocore.config import Config
from botocore.credentials import RefreshableCredentials
from hypothesis import given, settings
from hypothesis import strategies as st

from configs.loading import load_settings
from store.blobs import open_blobs, presigning
from store.blobs.presigning import LinkSigner
from store.blobs.protocol import attachment

CONFIG = Config(signature_version="s3v4", s3={"addressing_style": "path"})
TOKEN = "FwoG/a+b=="
texts = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12) | st.text(
    "/.%+ ~é", min_size=1
)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=datetime(2027, 3, 4, 23, 59, 59, tzinfo=UTC))
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: clock.now)
    monkeypatch.setattr(presigning, "time", lambda: clock.now.timestamp())
    return clock


def botocores_link(client, key, file_name):
    wanted = {"ResponseContentDisposition": attachment(file_name), "ResponseContentType": "a/b; c"}
    return client.generate_presigned_url("get_object", {"Bucket": "bk", "Key": key, **wanted}, 900)


@pytest.mark.parametrize(
    ("region", "endpoint", "token"),
    [
        ("us-east-1", None, None),
        ("eu-west-2", None, TOKEN),
        ("aws-global", None, None),
        ("auto", "https://Files.example:443/under/", None),
        ("us-east-1", "http://[::1]:8333", TOKEN),
    ],
)
def test_links_equal_botocores(clock, region, endpoint, token):
    session = boto3.Session("id", "se/cret", token, region)
    client = session.client("s3", endpoint_url=endpoint, config=CONFIG)
    signer = LinkSigner(client, session.get_credentials(), "bk", 900)

    @settings(max_examples=25)
    @given(texts, texts)
    def check(key, file_name):
        clock.now += timedelta(hours=5)
        assert signer.link(key, file_name, "a/b; c") == botocores_link(client, key, file_name)

    check()


def test_links_follow_temporary_credentials_as_they_are_refreshed(clock):
    def issue(number):
        expiry = datetime.now(UTC) + timedelta(hours=1)
        names = ("access_key", "secret_key", "token")
        return {name: f"{name}{number}" for name in names} | {"expiry_time": expiry.isoformat()}

    credentials = RefreshableCredentials.create_from_metadata(issue(1), lambda: issue(2), "test")
    session = boto3.Session(region_name="eu-west-2")
    session._session._credentials = credentials
    client = session.client("s3", config=CONFIG)
    signer = LinkSigner(client, credentials, "bk", 900)
    assert "token1" in signer.link("k", "f", "a/b; c")
    credentials._expiry_time = datetime.now(UTC)
    clock.now += timedelta(seconds=1)
    link = signer.link("k", "f", "a/b; c")
    assert "token2" in link
    assert link == botocores_link(client, "k", "f")


def test_the_server_accepts_a_link_and_refuses_an_altered_one(use_s3, environment):
    environment["RHAPSODE_STORAGE_URL"] += "/a b+é"
    blobs = open_blobs(load_settings(environ=environment))
    blobs.prepare()
    blobs.put("clip", io.BytesIO(b"audio"))
    link = blobs.link("clip", "Zoë & co.wav", "audio/wav")
    assert httpx2.get(link).content == b"audio"
    assert httpx2.get(link.replace("audio%2Fwav", "text%2Fhtml")).status_code == 403
