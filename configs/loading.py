"""Layers the packaged defaults, a YAML file and the environment into `Settings`."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from configs.errors import SetupError
from configs.settings import Settings

ModelT = TypeVar("ModelT", bound=BaseModel)

PREFIX = "RHAPSODE_"
COMMAND_LINE_VARIABLES = {"RHAPSODE_API_KEY", "RHAPSODE_CONFIG", "RHAPSODE_SERVER"}
# Kubernetes gives every pod these for each service, such as one that is named rhapsode-api.
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP))"
)
_QUICK_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class InvalidSettingsError(Exception):
    """Holds each problem's dotted key and message, but not its value, which may be a secret."""

    def __init__(self, problems: list[tuple[str, str]]) -> None:
        self.problems = problems


def load_settings(config: Path | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    values = yaml.load(files("configs").joinpath("defaults.yaml").read_bytes(), _QUICK_LOADER)
    if config is not None:
        values = _merge(values, _read_file(config))
    variables = {
        name: value
        for name, value in sorted(environ.items())
        if name.startswith(PREFIX) and name not in COMMAND_LINE_VARIABLES and value
        if not _SERVICE_LINK.match(f"{name}={value}")
    }
    for name, value in variables.items():
        values = _merge(values, _read_variable(name, value))
    try:
        return validate(Settings, values)
    except InvalidSettingsError as error:
        lines = []
        for key, problem in error.problems:
            path = PREFIX + key.replace(".", "__").upper() + "__"
            named = [name for name in variables if f"{name}__".startswith(path)]
            place = named[0] if named else f"{key or 'Settings'} in {config or 'the environment'}"
            lines.append(f"{place}: {problem}")
        raise SetupError("\n".join(lines)) from error


def validate(model: type[ModelT], values: Mapping[str, Any]) -> ModelT:
    """Validate settings or an engine's options, and let no boolean pass for a number."""
    try:
        result = model.model_validate(values)
    except ValidationError as error:
        raise InvalidSettingsError([_explain(each) for each in error.errors()]) from error
    if problems := list(_false_numbers(values, result)):
        raise InvalidSettingsError(problems)
    return result


def _explain(error: Mapping[str, Any]) -> tuple[str, str]:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        return (
            key,
            "there is no such setting. Spell it as configs/defaults.yaml does, or remove it.",
        )
    return key, error["msg"].removeprefix("Value error, ") + "."


def _false_numbers(given: Any, read: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Find where pydantic has converted a boolean, as it does to 0 or 1, or accepted infinity."""
    read = dict(read) if isinstance(read, BaseModel) else read
    if isinstance(given, dict) and isinstance(read, dict):
        for name in filter(read.__contains__, given):
            yield from _false_numbers(given[name], read[name], f"{key}.{name}".lstrip("."))
    elif isinstance(given, list) and isinstance(read, list | tuple):
        for pair in zip(given, read, strict=False):
            yield from _false_numbers(pair[0], pair[1], key)
    elif isinstance(given, bool) and not isinstance(read, bool | str | None):
        yield key, "this is not a switch, so on, off, yes, no, true and false mean nothing here."
    elif isinstance(read, float) and not math.isfinite(read):
        yield key, "must be a finite number."


class _StrictLoader(yaml.SafeLoader):
    """PyYAML by itself keeps the last of two equal keys, and reads 030 as 24 and 1:30 as 90."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        text: str = node.value
        return (
            text if ":" in text else int(text) if text.isdigit() else self.construct_yaml_int(node)
        )


_StrictLoader.add_constructor("tag:yaml.org,2002:int", _StrictLoader.construct_decimal)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = yaml.load(file, _StrictLoader)
        if not isinstance(values, dict | None):
            raise SetupError(f"{path} must hold settings as `key: value` lines.")
        return _with_owners_in_lower_case(values or {})
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check --config.") from error
    except yaml.YAMLError as error:
        raise SetupError(f"{path} is not valid YAML: {error}") from error


def _read_variable(name: str, text: str) -> dict[str, Any]:
    value: Any = text
    if text.startswith(("[", "{")):
        try:
            value = json.loads(text, object_pairs_hook=lambda pairs: _unique(pairs, name))
        except ValueError as error:
            raise SetupError(f'{name}: write a list or a map as JSON, such as ["cpu"].') from error
    for key in reversed(name.removeprefix(PREFIX).lower().split("__")):
        value = {key: value}
    return _with_owners_in_lower_case(value)


def _with_owners_in_lower_case(values: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(quotas := values.get("owner_quotas"), dict):
        return values
    pairs = [(name.lower() if isinstance(name, str) else name, quotas[name]) for name in quotas]
    return values | {"owner_quotas": _unique(pairs, "owner_quotas")}


def _unique(pairs: Iterable[tuple[str, Any]], place: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise SetupError(f"{place}: the key {key!r} is given twice. Remove one.")
        values[key] = value
    return values


def _merge(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge(base.get(key), value) for key, value in override.items()}
