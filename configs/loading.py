"""Layers the packaged defaults, a YAML file and the environment into `Settings`."""

import json
import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from configs.errors import SetupError
from configs.settings import Settings

PREFIX = "RHAPSODE_"
COMMAND_LINE_VARIABLES = {"RHAPSODE_API_KEY", "RHAPSODE_CONFIG", "RHAPSODE_SERVER"}
_QUICK_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def load_settings(config: Path | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    values = yaml.load(files("configs").joinpath("defaults.yaml").read_bytes(), _QUICK_LOADER)
    if config is not None:
        values = _merge(values, _read_file(config))
    variables = {
        name: value
        for name, value in sorted(environ.items())
        if name.startswith(PREFIX) and name not in COMMAND_LINE_VARIABLES and value
    }
    for name, value in variables.items():
        values = _merge(values, _read_variable(name, value))
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults = []
        for key, problem in explain(error):
            variable = PREFIX + key.replace(".", "__").upper()
            named = [name for name in variables if f"{name}__".startswith(f"{variable}__")]
            place = named[0] if named else f"{key or 'Settings'} in {config or 'the environment'}"
            faults.append(f"{place}: {problem}")
        raise SetupError("\n".join(faults)) from error


def explain(error: ValidationError) -> list[tuple[str, str]]:
    """Each fault's dotted key and what is wrong, without the value, which may be a secret."""
    return [
        (
            ".".join(part for part in fault["loc"] if isinstance(part, str)),
            "there is no such setting. Spell it as configs/defaults.yaml does, or remove it."
            if fault["type"] == "extra_forbidden"
            else fault["msg"].removeprefix("Value error, ") + ".",
        )
        for fault in error.errors()
    ]


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = yaml.safe_load(file)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check --config.") from error
    except yaml.YAMLError as error:
        raise SetupError(f"{path} is not valid YAML. Mend it here: {error}") from error
    if not isinstance(values, dict | None):
        raise SetupError(f"{path} must hold settings as `key: value` lines.")
    return values or {}


def _read_variable(name: str, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text) if text.startswith(("[", "{")) else text
    except ValueError as error:
        raise SetupError(f'{name}: write a list or a map as JSON, such as ["cpu"].') from error
    outermost, *inner = name.removeprefix(PREFIX).lower().split("__")
    for key in reversed(inner):
        value = {key: value}
    return {outermost: value}


def _merge(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge(base.get(key), value) for key, value in override.items()}
