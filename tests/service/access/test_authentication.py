"""Who gets in, and to what."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from starlette.routing import Mount

from service.access.authentication import RateLimiter
from service.api.app import create_app
from store import tables
from store.api_keys import create_key, revoke_key
from store.errors import QuotaExceededError
from tests.support.clips import babble, wav_of
from tests.support.harness import book_of, lines

pytestmark = pytest.mark.usefixtures("use_mimic")
on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

OPEN = {"/healthz", "/readyz", "/admin/login"}
FOR_ADMINS = ("/admin/workers", "/metrics", "/v1/queues", "/v1/workers")
LINE = "/v1/projects/{project_id}/lines/{line_id}"
PUT_LEXICON = ("PUT", "/v1/lexicons/{lexicon}")
BODIES = {
    ("PATCH", "/v1/projects/{project_id}"): {"title": "Mine"},
    ("POST", "/v1/projects/{project_id}/lines"): {"text": "Mine.", "after": "line_0"},
    ("POST", f"{LINE}/notes"): {"text": "Mine."},
    ("PATCH", "/v1/projects/{project_id}/speakers"): {"voice": "high"},
    ("PUT", "/v1/projects/{project_id}/pronunciation"): {"word": "secret", "respelling": "x"},
    ("PATCH", LINE): {"text": "Mine."},
    ("POST", f"{LINE}/split"): {"at": 2},
    ("PATCH", "/v1/lexicons/{lexicon}"): {"remove": ["secret"]},
    ("PATCH", "/v1/batches/{batch_id}"): {"size": 2},
    ("POST", "/v1/batches/{batch_id}/refusals"): {"name": "a", "title": "A", "message": "No."},
    ("POST", "/v1/jobs/{job_id}/review"): {"action": "retake", "row": 2},
    ("PATCH", "/v1/jobs/{job_id}"): {"priority": 5},
    ("PATCH", "/v1/audio/voices/{name}"): {"ref_text": "Other words."},
}
FORMS = {("POST", "/admin/jobs/{job_id}/review"): {"action": "retake", "row": 2}}


def every_route(app):
    """As (method, path), whether or not the API's description shows it."""

    def walk(routes):
        for route in routes:
            if isinstance(route, Mount):
                yield "GET", f"{route.path}/favicon.png"
            elif hasattr(route, "original_router"):
                yield from walk(route.original_router.routes)
            else:
                yield from ((method, route.path_format) for method in route.methods)

    found = set(walk(app.routes))
    described = {(m.upper(), path) for path, item in app.openapi()["paths"].items() for m in item}
    assert found > described | {("GET", "/docs"), ("POST", "/admin/jobs")}
    return sorted(found)


def sign_in(service, key, **options):
    browser = TestClient(service.http.app, "http://books.test", follow_redirects=False)
    return browser, browser.post("/admin/login", data={"key": key}, **options)


def token_of(browser):
    return re.search(r'name="csrf-token" content="(\w+)"', browser.get("/admin/jobs").text)[1]


@pytest.mark.parametrize("authorization", [None, "Bearer rh_wrong", "Basic eDp5", "revoked"])
def test_every_route_refuses_a_request_without_a_valid_key(service, authorization):
    key = create_key(service.db, "ann", is_admin=True)
    revoke_key(service.db, key)
    if authorization is not None:
        service.http.headers["Authorization"] = authorization.replace("revoked", f"Bearer {key}")
    for method, path in every_route(service.http.app):
        response = service.http.request(method, re.sub(r"{\w+}", "x", path))
        if path in OPEN:
            assert response.status_code == (401 if method == "POST" else 200), path
        else:
            assert response.status_code == 401, (method, path)
            assert response.headers["WWW-Authenticate"] == "Bearer"


@on_every_database
@pytest.mark.parametrize("credential", ["key", "cookie"])
def test_every_route_hides_what_another_owner_has(service, credential):
    ann = service.become("ann")
    batch_id = service.http.post("/v1/batches").json()["id"]
    job_id = service.book(book_of("A secret."), name="Hermit.csv", batch=batch_id)
    voice = {"name": "Hermit", "consent": "Given", "ref_text": "A secret."}
    clip = {"audio_sample": ("a.wav", wav_of(babble(2)))}
    assert service.http.post("/v1/audio/voices", data=voice, files=clip).status_code == 200
    service.finish_everything()
    [file_name] = service.files(job_id)
    project_id = service.job(job_id)["project"]
    [line] = service.http.get(f"/v1/projects/{project_id}/lines").json()["data"]
    lexicon = {"file": ("a.csv", "secret,Hermit")}
    assert service.http.put("/v1/lexicons/Series", files=lexicon).status_code == 200
    before = service.job(job_id), service.http.get("/v1/audio/voices").json()
    webhook_secret = service.http.get("/v1/webhooks/secret").json()["secret"]

    query = {"q": "secret", "word": "secret", "line": line["id"]}
    key, bob = service.become("bob"), service.http
    if credential == "cookie":
        bob = sign_in(service, key)[0]
        bob.headers["X-CSRF-Token"] = token_of(bob)
    for method, path in every_route(service.http.app):
        if path == "/admin/logout":
            continue
        url = path.format(job_id=job_id, name=file_name if "job_id" in path else "Hermit",
                          batch_id=batch_id, worker_id="w0", model="tone", position=0,
                          project_id=project_id, line_id=line["id"], conflict_id="conflict_0",
                          chapter=1, note_id="note_0", check_id=f"name_{0:016}",
                          lexicon="Series", code="failed_rows", asset="api.js")  # fmt: skip
        route = method, path
        files = lexicon if path.endswith("/manuscript") else None
        response = bob.request(
            method, url, json=BODIES.get(route), data=FORMS.get(route), files=files, params=query
        )
        if path.startswith(FOR_ADMINS):
            assert response.status_code == 403, route
        elif (
            re.search("{(job_id|name|batch_id|project_id|lexicon)}", path) and route != PUT_LEXICON
        ):
            assert response.status_code == 404, route
        else:
            assert response.status_code != 403, route
            for private in (job_id, batch_id, project_id, "Hermit", webhook_secret):
                assert private not in response.text, route
    for wanted in ({"job": job_id}, {"everything": True}, {"everything": True, "owner": "ann"}):
        assert bob.post("/admin/jobs", data={"action": "delete"} | wanted).status_code == 409
    assert "Hermit" not in bob.get("/admin/jobs", params={"owner": "ann"}).text
    assert bob.get("/admin/a-page-that-is-added-later").status_code == 403
    assert service.http.post("/v1/jobs", json={"input": "Hi", "voice": "Hermit"}).status_code == 400
    for named in ({"project": project_id}, {"batch": batch_id}):
        assert bob.get("/v1/jobs", params=named).json()["data"] == []
        assert service.post_book(book_of("Mine."), **named).status_code == 404
    assert service.post_book(book_of("Mine."), stored_lexicon="Series").is_client_error

    service.http.headers["Authorization"] = f"Bearer {ann}"
    assert (service.job(job_id), service.http.get("/v1/audio/voices").json()) == before


@on_every_database
def test_keys_are_stored_hashed_and_rotating_one_loses_nothing(service):
    old = service.become("ann")
    job_id = service.say("Hello.")
    new = service.become("ann")
    assert revoke_key(service.db, old).revoked_at
    assert service.job(job_id)["id"] == job_id
    assert all(new not in str(row) and old not in str(row) for row in service.rows(tables.api_keys))


def test_commands_on_the_machine_need_no_key(service):
    job_id = service.say("Hello.")
    service.become("ann")
    private = TestClient(create_app(service.backends, is_private=True))
    assert private.get(f"/v1/jobs/{job_id}").status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": "Bearer anything"}, 200),
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test", "Origin": "http://localhost.rebound.test"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "audio"}, 403),
    ],
)
def test_with_no_key_only_this_machine_and_origin_get_in(service, headers, status):
    assert service.http.get("/v1/jobs", headers=headers).status_code == status
    if status == 403:
        assert service.post_book(book_of("Hello."), headers=headers).status_code == 403
        assert service.rows(tables.jobs) == []


def test_with_no_key_a_proxy_cannot_let_others_in(service):
    proxied = TestClient(service.http.app, "http://localhost", client=("192.0.2.7", 1))
    assert proxied.get("/v1/jobs").status_code == 403


def test_signing_in_gives_a_safe_cookie(service):
    key = create_key(service.db, "ann", is_admin=False)
    assert sign_in(service, key, headers={"Origin": "http://other.test"})[1].status_code == 403
    cookie = sign_in(service, key, headers={"Origin": "https://books.test"})[1].headers[
        "Set-Cookie"
    ]
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(cookie.split("; "))
    assert key not in cookie


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/admin/jobs?q=a", "/admin/jobs?q=a"), ("//other.test", "/admin"), ("/admin@x", "/admin")],
)
def test_signing_in_leads_only_to_our_own_pages(service, wanted, reached):
    key = create_key(service.db, "ann", is_admin=True)
    assert sign_in(service, key, params={"next": wanted})[1].headers["Location"] == reached


@pytest.mark.parametrize("end", ["signing out", "revoking", "age"])
def test_a_cookie_ends(service, end):
    key = create_key(service.db, "ann", is_admin=True)
    browser, _ = sign_in(service, key)
    cookies, token = dict(browser.cookies), token_of(browser)
    if end == "signing out":
        assert browser.post("/admin/logout", headers={"X-CSRF-Token": token}).status_code == 204
    elif end == "revoking":
        revoke_key(service.db, key)
    else:
        service.backdate(tables.sign_ins.c.expires_at)
    browser.cookies = cookies
    assert browser.get("/v1/jobs").status_code == 401
    page = browser.get("/admin/jobs", headers={"Accept": "text/html"})
    assert page.headers["Location"] == "/admin/login?next=%2Fadmin%2Fjobs"


def test_a_cookie_changes_nothing_without_the_pages_token(service):
    key = create_key(service.db, "ann", is_admin=True)
    browser, other = sign_in(service, key)[0], sign_in(service, key)[0]
    token = {"X-CSRF-Token": token_of(browser)}
    forged = [{}, {"X-CSRF-Token": token_of(other)}, token | {"Origin": "http://other.test"}]
    for method, path in every_route(service.http.app):
        if method not in ("GET", "HEAD") and path not in OPEN:
            for headers in forged:
                assert browser.request(method, path, headers=headers).status_code == 403, path
    assert browser.post("/v1/queues/cpu/pause", headers=token).status_code == 200


class TestQuotas:
    @pytest.fixture
    def environment(self, environment):
        return environment | {
            "RHAPSODE_QUOTA__QUEUED_JOBS": "2",
            "RHAPSODE_OWNER_QUOTAS": '{"Hasty": {"requests_per_minute": 2}, '
            '"brief": {"queued_hours": 0.001}, "free": {"queued_jobs": null}}',
        }

    def test_too_many_requests(self, service):
        service.become("hasty")
        answers = [service.http.get("/v1/jobs") for _ in range(3)]
        assert [answer.status_code for answer in answers] == [200, 200, 429]
        assert 1 <= int(answers[-1].headers["Retry-After"]) <= 30
        service.become("hasty")
        assert service.http.get("/v1/jobs").json()["error"]["code"] == "rate_limit_exceeded"
        service.become("ann")
        assert service.http.get("/v1/jobs").status_code == 200

    def test_the_dashboard_is_no_way_round_them(self, service):
        key = service.become("ann")
        cancelled = service.say("Cancelled.")
        service.http.post(f"/v1/jobs/{cancelled}/cancel")
        service.say("One."), service.say("Two.")
        browser = sign_in(service, key)[0]
        browser.headers["X-CSRF-Token"] = token_of(browser)
        retry = browser.post("/admin/jobs", data={"action": "retry", "job": cancelled})
        assert (retry.status_code, service.job(cancelled)["status"]) == (409, "cancelled")
        browser = sign_in(service, service.become("hasty"))[0]
        assert [browser.get("/v1/jobs").status_code for _ in range(3)] == [200, 200, 429]
        assert browser.get("/admin/static/api.js").status_code == 200

    def test_waiting_as_told_is_enough_however_often_one_was_refused(self, settings):
        moment = 0
        rates = RateLimiter(settings, lambda: moment)
        rates.count("hasty"), rates.count("hasty")
        for _ in range(5):
            with pytest.raises(QuotaExceededError) as refusal:
                rates.count("hasty")
        assert refusal.value.retry_seconds == 30
        moment = 30
        rates.count("hasty")

    @pytest.mark.parametrize(("owner", "accepted"), [("ann", 2), ("brief", 1), ("free", 3)])
    def test_too_much_queued_work(self, service, owner, accepted):
        service.become(owner)
        answers = [
            service.post_book(book_of(*lines(9)), headers={"Idempotency-Key": str(number)})
            for number in (0, 1, 2, 0)
        ]
        statuses = [answer.status_code for answer in answers]
        assert statuses == [202] * accepted + [429] * (3 - accepted) + [202]
        assert all("Retry-After" in answer.headers for answer in answers[accepted:3])
        service.finish_everything()
        assert service.post_book(book_of("Room again.")).status_code == 202

    @on_every_database
    def test_a_book_that_is_not_planned_yet_counts_by_its_size_up_to_ten_hours(self, service):
        service.become("brief")
        for rows, message in [(lines(9), "brief has 0.0 hours"), (lines(60_000), "10.0 hours")]:
            job_id = service.book(book_of(*rows), background=True)
            refused = service.post_book(book_of("Short."), background=True)
            assert (refused.status_code, message in refused.text) == (429, True)
            service.http.delete(f"/v1/jobs/{job_id}")

    @on_every_database
    def test_neither_a_rush_nor_a_retry_gets_past_it_but_a_parked_job_resumes(self, service):
        def post(text):
            return service.http.post("/v1/jobs", json={"input": text})

        cancelled, parked = service.say("Cancelled."), service.say("Parked.")
        service.http.post(f"/v1/jobs/{cancelled}/cancel")
        service.http.post(f"/v1/jobs/{parked}/park")
        with ThreadPoolExecutor(6) as pool:
            statuses = [answer.status_code for answer in pool.map(post, lines(6))]
        assert sorted(statuses) == [202] + [429] * 5
        assert service.http.post(f"/v1/jobs/{cancelled}/retry").status_code == 429
        assert service.job(cancelled)["status"] == "cancelled"
        assert post("Parked.").json()["id"] == parked
