"""Regions and access policies. test_blobs.py has what every storage must do."""

import io
import json
import re

import httpx2
import pytest

from rhapsode.cli.diagnosis import diagnose
from store.blobs import open_blobs
from store.blobs.s3 import S3Blobs
from store.errors import BlobMissingError, StoreUnavailableError
from tasks.maintenance.garbage_collection import collect_garbage
from tests.support.amazon import Amazon
from tests.support.commands import ROOT
from tests.support.faulty_servers import running
from tests.support.servers import SeaweedFS


@pytest.fixture
def amazon(environment, monkeypatch):
    with running(Amazon()) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        environment["RHAPSODE_STORAGE_URL"] = "s3://audio/rhapsode"
        yield server


@pytest.fixture
def limited(amazon):
    """The stand-in, enforcing the policy that the manual gives."""
    page = (ROOT / "docs/deploy.md").read_text()
    amazon.policy = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    return amazon


def storage_findings(settings):
    return [(each.level, each.message) for each in diagnose(settings) if each.subject == "storage"]


@pytest.mark.parametrize(
    "variables", [{}, {"AWS_REGION": "eu-west-1"}, {"AWS_DEFAULT_REGION": "ap-south-1"}], ids=str
)
def test_links_are_signed_for_the_buckets_region(amazon, settings, monkeypatch, variables):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    blobs = open_blobs(settings)
    blobs.prepare()
    blobs.put("clip", io.BytesIO(b"sound"))
    assert httpx2.get(blobs.link("clip", "clip.wav", "audio/wav")).content == b"sound"


def test_a_missing_bucket_is_made_in_aws_region(amazon, settings, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    amazon.region = None
    open_blobs(settings).prepare()
    assert amazon.region == "eu-north-1"


def test_doctor_fetches_a_link(amazon, settings, monkeypatch):
    assert {level for level, _ in storage_findings(settings)} == {"ok"}
    link = S3Blobs.link
    monkeypatch.setattr(S3Blobs, "link", lambda *given: link(*given).replace("eu-", "us-"))
    level, message = storage_findings(settings)[-1]
    assert level == "fault"
    assert "400" in message
    assert "X-Amz-Signature" not in message


def test_the_documented_policy_is_enough(limited, service, settings):
    job_id = service.say("Hello.")
    service.finish_everything()
    [output] = service.job(job_id)["outputs"]
    assert len(httpx2.get(output["url"]).content) == output["size_bytes"]
    assert service.http.get("/readyz").status_code == 200
    service.backends.blobs.put("takes/stray", io.BytesIO(b"x"))
    assert collect_garbage(service.backends).stray_blobs == 1
    assert {level for level, _ in storage_findings(settings)} == {"ok"}


def test_a_403_means_missing_only_if_the_blob_is_not_listed(limited, settings):
    blobs = open_blobs(settings)
    blobs.put("takes/ab", io.BytesIO(b"x"))
    assert blobs.size("takes/a") is None
    with pytest.raises(BlobMissingError):
        blobs.read("takes/a")
    limited.policy["Statement"][1]["Action"].remove("s3:GetObject")
    for look in (blobs.size, blobs.read):
        with pytest.raises(StoreUnavailableError, match="policy"):
            look("takes/ab")


def test_a_policy_without_listing_is_named(limited, settings):
    del limited.policy["Statement"][0]
    blobs = open_blobs(settings)
    for step in (blobs.prepare, lambda: blobs.size("takes/a")):
        with pytest.raises(StoreUnavailableError, match=r"ListObjects.*policy"):
            step()


def test_a_missing_bucket_that_we_may_not_make_is_named(limited, settings):
    limited.region = None
    with pytest.raises(StoreUnavailableError, match="'audio' does not exist"):
        open_blobs(settings).prepare()


def test_a_seaweedfs_identity_that_is_limited_to_the_prefix(settings, tmp_path, monkeypatch):
    identity = {
        "name": "limited",
        "credentials": [{"accessKey": "limited", "secretKey": "test-secret"}],
        "actions": [f"{action}:audio/rhapsode/*" for action in ("Read", "Write", "List")],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    settings = settings.model_copy(update={"storage_url": "s3://audio/rhapsode"})
    with SeaweedFS((*SeaweedFS.OPTIONS, f"-s3.config={tmp_path}/s3.json")) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        open_blobs(settings).prepare()
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "limited")
        assert {level for level, _ in storage_findings(settings)} == {"ok"}
        with pytest.raises(StoreUnavailableError, match="policy"):
            open_blobs(settings.model_copy(update={"storage_url": "s3://audio/other"})).prepare()
