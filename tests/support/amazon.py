"""A stand-in for Amazon S3 on loopback, for the documented rules that SeaweedFS does not have.

It checks a request's region and its IAM policy, and not its signature.
"""

import re
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

EVERYTHING = {"Statement": [{"Action": "s3:*", "Resource": "*"}]}
ACTIONS = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "DELETE": "DeleteObject"}


class Amazon(ThreadingHTTPServer):
    """It has one bucket, which is in `region`, or does not exist while that is None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.region, self.policy, self.objects = "eu-west-1", EVERYTHING, {}

    def allows(self, action, resource, prefix=None):
        def matches(value, patterns):
            patterns = [patterns] if isinstance(patterns, str) else patterns
            return value is not None and any(fnmatchcase(value, each) for each in patterns)

        return any(
            matches(f"s3:{action}", rule["Action"])
            and matches(f"arn:aws:s3:::{resource}", rule["Resource"])
            and (
                "Condition" not in rule
                or matches(prefix, rule["Condition"]["StringLike"]["s3:prefix"])
            )
            for rule in self.policy["Statement"]
        )


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self._respond()
        self.send_response(status)
        if status == 400:
            self.send_header("x-amz-bucket-region", self.server.region)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_PUT = do_DELETE = do_GET

    def _respond(self):
        s3, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        bucket, _, key = unquote(url.path[1:]).partition("/")
        query = dict(parse_qsl(url.query))
        credential = query.get("X-Amz-Credential") or self.headers["Authorization"]
        region = re.search(r"/\d{8}/([^/]+)/s3/", credential)[1]
        if self.command == "PUT" and not key:
            if not s3.allows("CreateBucket", bucket):
                return _error(403, "AccessDenied")
            s3.region = region
            return 200, b""
        if s3.region is None:
            return _error(404, "NoSuchBucket")
        if region != s3.region:
            return _error(400, "AuthorizationHeaderMalformed", f"<Region>{s3.region}</Region>")
        if not key:
            return self._list(bucket, query.get("prefix"))
        if not s3.allows(ACTIONS[self.command], f"{bucket}/{key}"):
            return _error(403, "AccessDenied")
        if self.command == "PUT":
            s3.objects[key] = body
        elif self.command == "DELETE":
            s3.objects.pop(key, None)
        elif key not in s3.objects:
            may_know = s3.allows("ListBucket", bucket)
            return _error(404, "NoSuchKey") if may_know else _error(403, "AccessDenied")
        else:
            return 200, s3.objects[key]
        return 200, b""

    def _list(self, bucket, prefix):
        if not self.server.allows("ListBucket", bucket, prefix):
            return _error(403, "AccessDenied")
        items = "".join(
            f"<Contents><Key>{key}</Key><LastModified>2000-01-01T00:00:00Z</LastModified></Contents>"
            for key in sorted(self.server.objects)
            if key.startswith(prefix or "")
        )
        return 200, f"<ListBucketResult>{items}</ListBucketResult>".encode()

    def log_message(self, *_arguments):
        pass


def _error(status, code, details=""):
    return status, f"<Error><Code>{code}</Code><Message>{code}</Message>{details}</Error>".encode()
