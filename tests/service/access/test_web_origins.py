import pytest

from configs.errors import SetupError
from configs.loading import load_settings

APP = "https://app.example.com"
ALLOWED = "Access-Control-Allow-Origin"


def preflight(service, origin, path="/v1/jobs"):
    headers = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,idempotency-key",
    }
    return service.http.options(path, headers=headers)


def test_by_default_no_origin_is_allowed(service):
    service.become("ann")
    assert ALLOWED not in preflight(service, APP).headers
    assert ALLOWED not in service.http.get("/v1/jobs", headers={"Origin": APP}).headers


def test_a_listed_origin_may_call_the_api_with_a_key_and_nothing_else(environment, request):
    environment["RHAPSODE_ALLOWED_ORIGINS"] = '["https://App.example.com:443/"]'
    service = request.getfixturevalue("service")
    page = {"Origin": APP, "Sec-Fetch-Site": "cross-site"}
    assert service.http.get("/v1/jobs", headers=page).status_code == 403
    key = service.become("ann", is_admin=True)
    del service.http.headers["Authorization"]
    assert preflight(service, APP).headers[ALLOWED] == APP
    assert ALLOWED not in preflight(service, f"{APP}.example.org").headers
    assert ALLOWED not in preflight(service, APP, "/admin/jobs").headers
    refused = service.http.get("/v1/jobs", headers=page)
    assert (refused.status_code, refused.headers[ALLOWED]) == (401, APP)
    page["Authorization"] = f"Bearer {key}"
    accepted = service.http.post("/v1/jobs", json={"input": "Go."}, headers=page)
    assert (accepted.status_code, accepted.headers[ALLOWED]) == (202, APP)
    assert "Location" in accepted.headers["Access-Control-Expose-Headers"]
    assert "Access-Control-Allow-Credentials" not in accepted.headers


@pytest.mark.parametrize("origin", ["*", "null", "app.example.com", f"{APP}/app", "https://*.a.b"])
def test_what_is_not_one_origin_is_refused(origin):
    with pytest.raises(SetupError, match="whole origin"):
        load_settings(environ={"RHAPSODE_ALLOWED_ORIGINS": f'["{origin}"]'})
