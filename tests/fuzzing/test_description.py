import jsonschema_rs
import pytest

from tests.fuzzing.api import BOOK, fuzz
from tests.fuzzing.sealed import REFUSAL
from tests.support.receiver import receiving

pytestmark = pytest.mark.processes


@pytest.fixture(scope="module")
def description(server):
    return server.http.get("/openapi.json").json()


def operations(description):
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", operation


def test_the_sealed_server_cannot_reach_even_an_address_that_it_may(server):
    with receiving() as receiver:
        response = server.http.post("/v1/jobs", json={"input": "Hi.", "ref_audio": receiver.url})
    assert REFUSAL in response.json()["error"]["message"]


def test_each_route_has_a_name_of_its_own_and_a_described_tag(description):
    names = [operation["operationId"] for _, operation in operations(description)]
    assert len(set(names)) == len(names)
    for label, operation in operations(description):
        assert operation["summary"] == operation["operationId"].replace("_", " ").capitalize()
        assert " " in operation["summary"], f"Name {label} with a verb and a noun."
        assert operation["tags"][0] in [tag["name"] for tag in description["tags"]], label


def test_each_body_has_a_schema_and_an_example_that_fits_it(description):
    schemas = description["components"]["schemas"]
    for label, operation in operations(description):
        answers = [each for status, each in operation["responses"].items() if status != "204"]
        is_a_file = "audio" in label or "outputs" in label
        for body in filter(None, [operation.get("requestBody"), *answers]):
            for media_type, content in body["content"].items():
                schema = content.get("schema") or content["itemSchema"]
                if "$ref" in schema or (media_type == "application/json" and not is_a_file):
                    assert schemas[schema["$ref"].rpartition("/")[2]].get("examples"), label
    # A field that has gone must go from the examples too.
    closed = {name: {"additionalProperties": False} | each for name, each in schemas.items()}
    for name, schema in closed.items():
        for example in schema.get("examples", ()):
            root = {"$ref": f"#/components/schemas/{name}", "components": {"schemas": closed}}
            jsonschema_rs.validate(root, example, validate_formats=True)


def test_a_form_may_be_sent_as_docs_fills_it_in(server, description):
    fields = description["components"]["schemas"]["BookRequest"]["properties"]
    filled = {name: each.get("examples", [""])[0] for name, each in fields.items()}
    del filled["file"]
    response = server.http.post("/v1/books", data=filled, files={"file": ("a.csv", BOOK)})
    assert response.status_code == 202, response.text


def test_generated_requests_get_no_500_and_answers_fit_their_schemas(server, description):
    outcome = fuzz(server.http, ("examples", "fuzzing"), examples=1, seed=0)
    assert outcome.faults == []
    assert outcome.statuses.keys() == dict(operations(description)).keys()
    answered = [label for label, statuses in outcome.statuses.items() if min(statuses) < 300]
    assert len(answered) > len(outcome.statuses) / 2
