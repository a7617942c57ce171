"""Presigns S3 download links with Signature Version 4, as botocore does but many times faster.

botocore resolves the endpoint and derives the signing key afresh for each link, and one job may
list thousands of files.
"""

import hashlib
import hmac
from dataclasses import dataclass
from time import gmtime, strftime, time
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from store.blobs.protocol import attachment

_ALGORITHM = "AWS4-HMAC-SHA256"


@dataclass(frozen=True)
class _Signing:
    """This is what all the links of one second share."""

    second: int
    query: str  # These are the X-Amz parameters, in the order that links give them.
    canonical_query: str
    string_to_sign_prefix: str
    key: bytes


class LinkSigner:
    def __init__(self, client: Any, credentials: Any, bucket: str, seconds: int) -> None:
        # One link from botocore shows the bucket's address, and the region and service to sign for.
        sample = client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": "k"})
        url = urlsplit(sample)
        self._origin, self._root = f"{url.scheme}://{url.netloc}", url.path.removesuffix("k")
        self._scope = parse_qs(url.query)["X-Amz-Credential"][0].split("/")[-3:]
        host = url.netloc.rpartition("@")[2].lower()
        self._host = host.removesuffix({"http": ":80", "https": ":443"}[url.scheme])
        self._credentials = credentials
        self._seconds = seconds
        self._signing = self._prepare(int(time()))

    def link(self, key: str, file_name: str, media_type: str) -> str:
        if (signing := self._signing).second != (second := int(time())):
            signing = self._signing = self._prepare(second)
        path = self._root + quote(key)
        overrides = (
            f"response-content-disposition={quote(attachment(file_name), safe='')}"
            f"&response-content-type={quote(media_type, safe='')}"
        )
        request = (
            f"GET\n{path}\n{signing.canonical_query}&{overrides}\n"
            f"host:{self._host}\n\nhost\nUNSIGNED-PAYLOAD"
        )
        string_to_sign = (
            signing.string_to_sign_prefix + hashlib.sha256(request.encode()).hexdigest()
        )
        signature = hmac.digest(signing.key, string_to_sign.encode(), "sha256").hex()
        return f"{self._origin}{path}?{overrides}&{signing.query}&X-Amz-Signature={signature}"

    def _prepare(self, second: int) -> _Signing:
        credentials = self._credentials.get_frozen_credentials()  # This refreshes temporary ones.
        timestamp = strftime("%Y%m%dT%H%M%SZ", gmtime(second))
        scope = [timestamp[:8], *self._scope]
        key = f"AWS4{credentials.secret_key}".encode()
        for part in scope:
            key = hmac.digest(key, part.encode(), "sha256")
        parameters = {
            "Algorithm": _ALGORITHM,
            "Credential": "/".join([credentials.access_key, *scope]),
            "Date": timestamp,
            "Expires": str(self._seconds),
            "SignedHeaders": "host",
            "Security-Token": credentials.token,
        }
        pairs = [f"X-Amz-{k}={quote(v, safe='')}" for k, v in parameters.items() if v is not None]
        prefix = f"{_ALGORITHM}\n{timestamp}\n{'/'.join(scope)}\n"
        return _Signing(second, "&".join(pairs), "&".join(sorted(pairs)), prefix, key)
