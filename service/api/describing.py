"""What FastAPI cannot tell about the routes by itself, for the OpenAPI description."""

from collections.abc import Callable
from functools import cache
from typing import Any

_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}}
_FILE = {"schema": {"type": "string", "format": "binary"}}


def completed(describe: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    @cache
    def describe_fully() -> dict[str, Any]:
        description = describe()
        for path in description["paths"].values():
            for operation in path.values():
                _complete_responses(operation["responses"])
        # A second route takes the form, and a description has room for only one.
        bodies = description["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]
        bodies["multipart/form-data"] = bodies["application/json"]
        return description

    return describe_fully


def _complete_responses(responses: dict[str, Any]) -> None:
    responses["default"]["content"] = _ERROR  # Even on a route that otherwise answers in text.
    for response in responses.values():
        content = response.get("content", {})
        for media_type in content:
            is_text = media_type.startswith("text/")
            content[media_type] = content[media_type] or (
                {"schema": {"type": "string"}} if is_text else _FILE
            )
