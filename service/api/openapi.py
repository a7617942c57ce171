"""What FastAPI cannot tell about the routes by itself, for the OpenAPI description."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

Node = dict[str, Any]

JSON, FORM = "application/json", "multipart/form-data"
_SCHEMAS = "#/components/schemas/"
_TAGS = {
    "jobs": "Submit a text or a book, then follow and steer its job.",
    "batches": "Many jobs that are handed in together, and finish in order.",
    "projects": "Every book is kept, so that its lines can be edited and rendered again.",
    "lexicons": "Lexicons that are stored once, and used by many books.",
    "editing": "Hear, fix, check and sign off a project, as the editor does.",
    "audio": "A job's files.",
    "proofing": "What was said and heard in each row, and what to do about a flagged one.",
    "voices": "Voices cloned from your clips, and the engines' own.",
    "speech": "Audio in the answer itself, as OpenAI's and vLLM-Omni's clients expect.",
    "models": "The engines that are served.",
    "webhooks": "The secret that signs your webhooks.",
    "operating": "Queues, workers and metrics. These need an admin key.",
    "health": "For a load balancer. These need no key.",
}


def completed(describe: Callable[[], Node]) -> Callable[[], Node]:
    @cache
    def describe_fully() -> Node:
        description = describe()
        schemas = description["components"]["schemas"]
        _add_speech_form(description["paths"]["/v1/jobs"]["post"], schemas)
        media_types = {}  # Routes may share a body's schema, which is narrowed only once.
        for path in description["paths"].values():
            for operation in path.values():
                operation["summary"] = operation["summary"].capitalize()
                _complete_responses(operation["responses"])
                for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                    # An optional body is left out, and not sent as null.
                    body["schema"] = body["schema"].get("anyOf", [body["schema"]])[0]
                    media_types[body["schema"]["$ref"]] = media_type
        for reference, media_type in media_types.items():
            _narrow(reference, media_type, schemas)
        examples = yaml.safe_load(files(__package__).joinpath("examples.yaml").read_bytes())
        for name, example in examples.items():
            schemas[name]["examples"] = [example]
        tags = [{"name": name, "description": text} for name, text in _TAGS.items()]
        return description | {"tags": tags}

    return describe_fully


def _add_speech_form(operation: Node, schemas: Node) -> None:
    """A second route takes the form, and a description has room for only one."""
    schemas["SpeechForm"] = deepcopy(schemas["SpeechRequest"]) | {"title": "SpeechForm"}
    operation["requestBody"]["content"][FORM] = {"schema": {"$ref": f"{_SCHEMAS}SpeechForm"}}


def _narrow(reference: str, media_type: str, schemas: Node) -> None:
    """One model reads both kinds of body, but JSON has no uploads and a form has no null."""
    for field in schemas[reference.removeprefix(_SCHEMAS)]["properties"].values():
        if "$ref" in field.get("items", {}):
            _narrow(field["items"]["$ref"], media_type, schemas)
        if choices := field.pop("anyOf", None):
            field.update(_in_json(choices) if media_type == JSON else _in_a_form(choices, field))


def _in_json(choices: list[Node]) -> Node:
    return {"anyOf": [choice for choice in choices if "contentMediaType" not in choice]}


def _in_a_form(choices: list[Node], field: Node) -> Node:
    values = [choice for choice in choices if choice.get("type") not in ("null", "array")]
    if "contentMediaType" in values[0]:
        return values[0] if len(values) == 1 else {"anyOf": values}
    # Blank means unset. /docs fills a form with each first example, or else makes one up.
    return {"anyOf": [*values, {"const": ""}], "examples": ["", *field.get("examples", ())]}


def _complete_responses(responses: Node) -> None:
    # Even on a route that otherwise answers in text.
    responses["default"]["content"] = {JSON: {"schema": {"$ref": f"{_SCHEMAS}ErrorResponse"}}}
    for response in responses.values():
        content = response.get("content", {})
        for media_type in content:
            content[media_type] = content[media_type] or _unstructured(media_type)


def _unstructured(media_type: str) -> Node:
    text = {"type": "string"}
    if media_type == JSON:  # A file of timings.
        return {"schema": {"type": "object"}}
    if media_type == "text/event-stream":
        return {"itemSchema": {"type": "object", "properties": {"event": text, "data": text}}}
    return {"schema": text if media_type.startswith("text/") else text | {"format": "binary"}}
