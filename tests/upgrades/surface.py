"""All that a program may rely on, as flat entries: routes, commands, settings and the client.

An entry's name is a path, such as `POST /v1/jobs > takes > speed`. Below `gives` is what the
program reads, and all else is what it sends.
"""

import inspect
import json
import typing
from pathlib import Path

import click
from pydantic import BaseModel

import rhapsode
from configs.settings import Settings
from rhapsode.cli import main

SNAPSHOT = Path(__file__).with_name("surface.json")
STEP = " > "
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def of_today(openapi):
    settings = Settings.model_json_schema()
    entries = [
        *routes(openapi),
        *commands(main, "rhapsode"),
        *fields("settings", settings, settings),
        *_client(),
    ]
    return json.loads(json.dumps(dict(sorted(entries, key=lambda entry: entry[0]))))


def recorded():
    return json.loads(SNAPSHOT.read_text()) if SNAPSHOT.exists() else {}


def record(surface):
    entries = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface.items())
    SNAPSHOT.write_text("{\n" + ",\n".join(entries) + "\n}\n")


def routes(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route, {}
            for each in operation.get("parameters", []):
                name = f"{route}{STEP}{each['in']} {each['name']}"
                yield from fields(name, each["schema"], openapi, each.get("required", False))
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                yield from fields(f"{route}{STEP}takes {kind}", body.get("schema", {}), openapi)
            for status, answer in operation["responses"].items():
                # Every route has the same `default`.
                name = f"{route}{STEP}gives {status}" if status != "default" else f"*{STEP}gives"
                yield name, {}
                for kind, body in answer.get("content", {}).items():
                    yield from fields(f"{name}{STEP}{kind}", body.get("schema", {}), openapi)


def fields(name, schema, document, is_required=False):
    """A JSON Schema, and each that is within it."""
    options = list(_options(schema, document))
    facts = {"types": sorted({each.get("type", "any") for each in options})}
    options = [each for each in options if each.get("type") != "null"]
    if options and all("enum" in each or "const" in each for each in options):
        facts["values"] = [
            value for each in options for value in each.get("enum") or [each["const"]]
        ]
    for bounds, loosest in ((LOWER_BOUNDS, min), (UPPER_BOUNDS, max)):
        for bound in bounds:
            if found := [each[bound] for each in options if bound in each]:
                facts[bound] = loosest(found)
    if schema.get("default") is not None:
        facts["default"] = schema["default"]
    yield name, facts | ({"required": True} if is_required else {})
    for option in options:
        for field, inner in option.get("properties", {}).items():
            is_needed = field in option.get("required", ())
            yield from fields(f"{name}{STEP}{field}", inner, document, is_needed)
        if isinstance(inner := option.get("items") or option.get("additionalProperties"), dict):
            yield from fields(f"{name}{STEP}*", inner, document)


def _options(schema, document):
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        yield from _options(target, document)
    elif alternatives := schema.get("anyOf") or schema.get("oneOf"):
        for each in alternatives:
            yield from _options(each, document)
    else:
        yield schema


def commands(command, name):
    yield name, {}
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        info = each.to_info_dict()
        kind = info["type"]
        facts = {
            "types": ["flag" if info.get("is_flag") else kind["name"]],
            "values": kind.get("choices"),
            "minimum": kind.get("min"),
            "maximum": kind.get("max"),
            "maxItems": None if each.multiple or each.nargs == -1 else each.nargs,
            "default": None if callable(info["default"]) else info["default"],
            "required": each.required or None,
        }
        spellings = [*each.opts, *each.secondary_opts]
        for spelling in [f"argument {arguments.index(each)}"] if each in arguments else spellings:
            yield f"{name}{STEP}{spelling}", {k: v for k, v in facts.items() if v is not None}
        if each.envvar:
            yield f"{name}{STEP}${each.envvar}", {}
    for inner_name in getattr(command, "commands", ()):
        _, inner, _ = command.resolve_command(click.Context(command), [inner_name])
        yield from commands(inner, f"{name} {inner.name}")


def _client():
    for export in rhapsode.__all__:
        kind, name = getattr(rhapsode, export), f"python {export}"
        yield name, {}
        if issubclass(kind, BaseModel):
            schema = kind.model_json_schema()
            yield from fields(f"{name}{STEP}gives", schema, schema)
        ours = [base for base in kind.__mro__[::-1] if base.__module__.startswith("rhapsode")]
        for member, value in {k: v for base in ours for k, v in vars(base).items()}.items():
            if inspect.isfunction(value) and (member == "__init__" or member[0] != "_"):
                yield from _signature(f"{name}.{member}", value)
            elif isinstance(value, property):
                yield f"{name}.{member}", {}


def _signature(name, function):
    yield name, {}
    for position, each in enumerate(list(inspect.signature(function).parameters.values())[1:]):
        if each.kind == each.VAR_KEYWORD:
            [options] = typing.get_args(each.annotation)
            yield from ((f"{name}{STEP}{option}", {}) for option in options.__annotations__)
            continue
        facts = (
            {"required": True} if each.default is each.empty else {"default": repr(each.default)}
        )
        place = {} if each.kind == each.KEYWORD_ONLY else {"position": position}
        yield f"{name}{STEP}{each.name}", facts | place
