import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from http import HTTPStatus
from typing import IO, Any
from urllib.parse import urlsplit

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import add_expect_header

from configs.errors import SetupError
from configs.settings import S3
from store.blobs.presigning import LinkSigner
from store.blobs.protocol import CHUNK_BYTES
from store.errors import BlobMissingError, StoreUnavailableError

_CLIENT_CONFIG = Config(
    signature_version="s3v4",
    s3={"addressing_style": "path"},
    # Several S3-compatible stores refuse the checksums that boto3 adds by default.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
    connect_timeout=5,
    read_timeout=60,
    max_pool_connections=32,
    retries={"mode": "standard", "total_max_attempts": 3},
)
_TRANSFER_CONFIG = TransferConfig(use_threads=False)
# This is WAV's registered type. Given `audio/wav` or none, SeaweedFS gzips the object, which more
# than doubles its CPU time and saves little space.
_WAV_TYPE = {"ContentType": "audio/vnd.wave"}
_DENIED = ("AccessDenied", "403")


class S3Blobs:
    def __init__(self, bucket: str, prefix: str, settings: S3) -> None:
        self._bucket = bucket
        self._prefix = prefix.strip("/")
        self._link_seconds = settings.link_seconds
        self._public_endpoint = settings.public_endpoint
        # boto3 ignores AWS_REGION, which is the one that most platforms set.
        region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION")
        try:
            self._session = boto3.Session(region_name=region or None)
            self._client = self._session.client("s3", config=_CLIENT_CONFIG)
        except (BotoCoreError, ValueError) as error:
            raise SetupError(f"Cannot set up S3: {error}. Check the AWS_* variables.") from error
        # botocore spins for ever if a connection is cut within the "100 Continue" it asks for.
        self._client.meta.events.unregister("before-call.s3", add_expect_header)
        self._client.meta.events.register("after-call.s3.ListObjectsV2", self._note_region)
        self._region: str = self._client.meta.region_name
        server = urlsplit(self._client.meta.endpoint_url).netloc.rpartition("@")[2]
        self.location = f"s3://{bucket}/{self._prefix} at {server}"

    def prepare(self) -> None:
        with self._translating():
            try:
                self._first_key("")
            except self._client.exceptions.NoSuchBucket:
                self._create_bucket()

    def check(self) -> None:
        with self._translating():
            self._first_key("")

    def put(self, name: str, content: IO[bytes]) -> None:
        content.seek(0, os.SEEK_END)
        is_small = content.tell() < _TRANSFER_CONFIG.multipart_threshold
        content.seek(0)
        address, label = self._address(name), _WAV_TYPE if name.endswith(".wav") else {}
        with self._translating():
            if is_small:  # Setting up a transfer costs more than sending a take does.
                self._client.put_object(Body=content.read(), **address, **label)
            else:
                self._client.upload_fileobj(
                    _KeptOpen(content), **address, ExtraArgs=dict(label), Config=_TRANSFER_CONFIG
                )

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        whole = start == 0 and stop is None
        span = {} if whole else {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"}
        with self._translating():
            try:
                return self._chunks(self._client.get_object(**self._address(name), **span)["Body"])
            except ClientError as error:
                if self._is_missing(name, error):
                    raise BlobMissingError(name) from error
                raise

    def size(self, name: str) -> int | None:
        with self._translating():
            try:
                return int(self._client.head_object(**self._address(name))["ContentLength"])
            except ClientError as error:
                if self._is_missing(name, error):
                    return None
                raise

    def delete(self, name: str) -> None:
        with self._translating():
            self._client.delete_object(**self._address(name))

    def list_under(self, folder: str) -> Iterator[tuple[str, datetime]]:
        root = self._address("")["Key"]
        with self._translating():
            listing = self._client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=self._bucket, Prefix=f"{root}{folder}/"):
                for item in page.get("Contents", []):
                    yield item["Key"].removeprefix(root), item["LastModified"]

    def link(self, name: str, file_name: str, media_type: str) -> str:
        with self._translating():
            return self._signer.link(self._address(name)["Key"], file_name, media_type)

    @cached_property
    def _signer(self) -> LinkSigner:
        """Links are signed for the bucket's region, which is known once `prepare` has run."""
        client = self._session.client(
            "s3", self._region, endpoint_url=self._public_endpoint, config=_CLIENT_CONFIG
        )
        return LinkSigner(client, self._session.get_credentials(), self._bucket, self._link_seconds)

    def _note_region(self, http_response: Any, context: dict[str, Any], **_event: object) -> None:
        """botocore follows a redirect to the bucket's region, but a link cannot follow one."""
        if http_response.status_code == HTTPStatus.OK:
            self._region = context["signing"]["region"]

    def _first_key(self, name: str) -> str | None:
        """List within our prefix. A policy that is limited to it would refuse HeadBucket."""
        prefix = self._address(name)["Key"]
        page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=prefix, MaxKeys=1)
        return next((item["Key"] for item in page.get("Contents", [])), None)

    def _is_missing(self, name: str, error: ClientError) -> bool:
        # S3 reports a missing key as 403 to those who may not list the whole bucket.
        if _code(error) in _DENIED:
            return self._first_key(name) != self._address(name)["Key"]
        return _code(error) in ("NoSuchKey", "404")

    def _create_bucket(self) -> None:
        # S3 refuses to be told its default region.
        place = (
            {}
            if self._region in ("us-east-1", "aws-global")
            else {"CreateBucketConfiguration": {"LocationConstraint": self._region}}
        )
        try:
            self._client.create_bucket(Bucket=self._bucket, **place)
        except ClientError as error:
            if _code(error) in _DENIED:
                raise StoreUnavailableError(
                    f"The S3 bucket {self._bucket!r} does not exist, and these keys may not "
                    "create it. Create it, or correct RHAPSODE_STORAGE_URL."
                ) from error
            if _code(error) not in ("BucketAlreadyOwnedByYou", "BucketAlreadyExists"):
                raise

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._prefix}/{name}".lstrip("/")}

    def _chunks(self, body: Any) -> Iterator[bytes]:
        with self._translating(), closing(body):
            yield from body.iter_chunks(CHUNK_BYTES)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, Boto3Error, ClientError) as error:
            remedy = "Check RHAPSODE_STORAGE_URL, AWS_ENDPOINT_URL, the AWS keys and the clock."
            if isinstance(error, ClientError) and _code(error) in _DENIED:
                remedy = (
                    "Check the AWS keys, and that their policy allows what docs/deploy.md lists "
                    f"on {self._bucket}/{self._address('*')['Key']}."
                )
            raise StoreUnavailableError(
                f"The S3 bucket {self._bucket!r} is unavailable: {str(error).rstrip('.')}. {remedy}"
            ) from error


class _KeptOpen:
    """boto3 closes what it uploads, but a failed upload has to be tried again."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell

    def close(self) -> None:
        pass


def _code(error: ClientError) -> str:
    return str(error.response["Error"]["Code"])
