from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import add_expect_header

from configs.errors import SetupError
from configs.settings import S3
from store.blobs.protocol import CHUNK_BYTES, attachment
from store.errors import BlobMissingError, StoreUnavailableError

_CLIENT_CONFIG = Config(
    signature_version="s3v4",
    s3={"addressing_style": "path"},
    # Several S3-compatible stores refuse the checksums that boto3 adds by default.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
    connect_timeout=5,
    read_timeout=60,
    retries={"mode": "standard", "total_max_attempts": 3},
)
_TRANSFER_CONFIG = TransferConfig(use_threads=False)


class S3Blobs:
    def __init__(self, bucket: str, prefix: str, settings: S3) -> None:
        self._bucket = bucket
        self._prefix = prefix.strip("/")
        self._link_seconds = settings.link_seconds
        try:
            session = boto3.Session()
            self._client = self._signer = session.client("s3", config=_CLIENT_CONFIG)
            # botocore spins for ever if a connection is cut within the "100 Continue" it asks for.
            self._client.meta.events.unregister("before-call.s3", add_expect_header)
            if settings.public_endpoint:
                # A signature covers the host, so links are signed for the one that clients use.
                self._signer = session.client(
                    "s3", config=_CLIENT_CONFIG, endpoint_url=settings.public_endpoint
                )
        except (BotoCoreError, ValueError) as error:
            raise SetupError(f"Cannot set up S3: {error}. Check the AWS_* variables.") from error

    def prepare(self) -> None:
        with self._translating():
            try:
                self._client.head_bucket(Bucket=self._bucket)
            except ClientError as error:
                if _code(error) not in ("404", "NoSuchBucket"):
                    raise
                self._create_bucket()

    def check(self) -> None:
        with self._translating():
            self._client.head_bucket(Bucket=self._bucket)

    def put(self, name: str, content: IO[bytes]) -> None:
        content.seek(0)
        with self._translating():
            self._client.upload_fileobj(
                _KeptOpen(content), **self._address(name), Config=_TRANSFER_CONFIG
            )

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        whole = start == 0 and stop is None
        span = {} if whole else {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"}
        with self._translating():
            try:
                return self._chunks(self._client.get_object(**self._address(name), **span)["Body"])
            except self._client.exceptions.NoSuchKey as error:
                raise BlobMissingError(name) from error

    def size(self, name: str) -> int | None:
        with self._translating():
            try:
                return int(self._client.head_object(**self._address(name))["ContentLength"])
            except ClientError as error:
                if _code(error) == "404":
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
        parameters = self._address(name) | {
            "ResponseContentDisposition": attachment(file_name),
            "ResponseContentType": media_type,
        }
        with self._translating():
            return str(
                self._signer.generate_presigned_url("get_object", parameters, self._link_seconds)
            )

    def _create_bucket(self) -> None:
        region = self._client.meta.region_name
        # S3 refuses to be told its default region.
        place = (
            {}
            if region in ("us-east-1", "aws-global")
            else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        )
        try:
            self._client.create_bucket(Bucket=self._bucket, **place)
        except ClientError as error:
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
            raise StoreUnavailableError(
                f"The S3 bucket {self._bucket!r} is unavailable: {error}. "
                "Check RHAPSODE_STORAGE_URL, AWS_ENDPOINT_URL, the AWS keys and the clock."
            ) from error


class _KeptOpen:
    """boto3 closes what it uploads, but a failed upload has to be tried again."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell

    def close(self) -> None:
        pass


def _code(error: ClientError) -> str:
    return str(error.response["Error"]["Code"])
