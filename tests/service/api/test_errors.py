import pytest
from fastapi.testclient import TestClient

from store import tables
from tests.support.harness import book_of

JSON = {"Content-Type": "application/json"}


def error_of(response, status):
    assert response.status_code == status, response.text
    [(name, error)] = response.json().items()
    assert (name, set(error)) == ("error", {"message", "type", "param", "code", "errors"})
    return error


@pytest.mark.parametrize(
    ("fields", "param", "says"),
    [
        ({"input": None}, "input", "required"),
        ({"input": ""}, "input", "no words"),
        ({"input": " * * * "}, "input", "no words"),
        ({"input": 5}, "input", "string"),
        ({"speed": 0}, "speed", "0.25"),
        ({"speed": "fast"}, "speed", "number"),
        ({"seed": 2**63}, "seed", "less than"),
        ({"voice": "nobody"}, "voice", "no voice 'nobody'"),
        ({"model": "nothing"}, "model", "Use one of: tone"),
        ({"device": "tpu"}, "device", "'cuda'"),
        ({"device": "xpu"}, "device", "cpu or cuda"),
        ({"response_format": "midi"}, "response_format", "'wav'"),
        ({"extra_params": {"pich": 1}}, "extra_params", "It takes: pitch"),
        ({"metadata": {"a": "x" * 20_000}}, "metadata", "16384"),
        ({"metadata": [1]}, "metadata", "dictionary"),
        ({"vioce": "low"}, "vioce", "not supported"),
    ],
)
def test_a_bad_field_is_refused_by_name(service, fields, param, says):
    error = error_of(service.http.post("/v1/jobs", json={"input": "Hello."} | fields), 400)
    assert error["param"] == param
    assert says in error["message"]
    assert service.rows(tables.jobs) == []


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff\xfe\xfd",
        b'{"input": "\\ud800"}',
        b'{"input": "a", "voice": "\\ud800"}',
        b'{"input": "a", "\\ud800": 1}',
        b'{"input": "a", "speed": NaN}',
        b'{"input": "a", "metadata": {"a": NaN}}',
        b'{"input": "a", "metadata": {"a": "\\udfff"}}',
        b'{"input": "a", "metadata": {"a": ' + b"[" * 400 + b"]" * 400 + b"}}",
        b"[" * 100_000,
    ],
    ids=lambda body: repr(body[:45]),
)
def test_a_malformed_body_is_a_400(service, body):
    error_of(service.http.post("/v1/jobs", content=body, headers=JSON), 400)


def test_a_form_sent_for_json_is_told_which_header_to_use(service):
    response = service.http.post("/v1/jobs", data={"input": "Hello."})
    assert "Content-Type: application/json" in error_of(response, 400)["message"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nowhere", 404),
        ("PUT", "/v1/jobs", 405),
        ("GET", "/v1/jobs?limit=0", 400),
        ("GET", "/v1/jobs?status=lost", 400),
        ("GET", "/v1/jobs?cursor=%00", 400),
        ("GET", "/v1/jobs/job_0?wait=-1", 400),
        ("GET", "/v1/jobs/job_0?wait=nan", 400),
        ("GET", "/v1/jobs/job_0?wait=5", 404),
        ("GET", "/v1/jobs/job_0/events", 404),
        ("GET", "/v1/jobs/job_0/outputs/..%2F..%2Fetc", 404),
        ("POST", "/v1/jobs/job_0/retry", 404),
        ("POST", "/v1/books", 400),
    ],
)
def test_every_failure_has_the_same_shape(service, method, path, status):
    assert error_of(service.http.request(method, path), status)["message"]


def test_a_bug_has_the_same_shape_and_shows_no_detail(service, monkeypatch):
    monkeypatch.setattr("service.api.jobs.list_jobs", lambda *_, **__: 1 / 0)
    response = TestClient(service.http.app, "http://localhost", False).get("/v1/jobs")
    assert "division" not in error_of(response, 500)["message"]


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_an_outage_of_the_database_is_a_503_and_passes(service, postgres):
    job_id = service.say("Hello.")
    with postgres.down():
        response = service.http.get(f"/v1/jobs/{job_id}")
        assert error_of(response, 503)["code"] == "store_unavailable"
        assert response.headers["Retry-After"]
        assert service.http.get("/healthz").status_code == 200
    assert service.job(job_id)["status"] == "queued"


def test_a_body_past_the_limit_is_a_413_with_or_without_a_length(environment, request):
    environment["RHAPSODE_LIMITS__BODY_MB"] = "0.01"
    service = request.getfixturevalue("service")
    assert "limits.body_mb" in error_of(service.post_book(book_of("a" * 20_000)), 413)["message"]
    error_of(service.http.post("/v1/jobs", content=iter([b" " * 6000] * 2), headers=JSON), 413)


def test_the_description_promises_no_422(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    statuses = {s for path in paths.values() for each in path.values() for s in each["responses"]}
    assert "202" in statuses
    assert "422" not in statuses
    assert list(paths["/v1/books"]["post"]["requestBody"]["content"]) == ["multipart/form-data"]
