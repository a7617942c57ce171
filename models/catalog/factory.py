from pkgutil import resolve_name
from typing import Any

from configs.errors import SetupError
from configs.loading import InvalidSettingsError, validate
from configs.settings import EngineSettings
from models.catalog.entry import Entry


def entry_class_of(name: str, settings: EngineSettings) -> type[Entry[Any]]:
    try:
        entry_class = resolve_name(settings.entry)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(
            f"engines.{name}.entry: cannot import {settings.entry!r}: {error}. "
            "Write it as module:Class, and install that module or put it on PYTHONPATH."
        ) from error
    if not (isinstance(entry_class, type) and issubclass(entry_class, Entry)):
        raise SetupError(f"engines.{name}.entry must name a subclass of models.catalog.Entry.")
    return entry_class


def make_entry(name: str, settings: EngineSettings) -> Entry[Any]:
    entry_class = entry_class_of(name, settings)
    if name != name.lower():
        raise SetupError(f"engines.{name}: write an engine's name in lower case.")
    for key, types in (("devices", settings.devices), ("platforms", settings.platforms)):
        if unsupported := [type_ for type_ in types if type_ not in entry_class.devices]:
            raise SetupError(
                f"engines.{name}.{key}: this engine cannot run on {', '.join(unsupported)}. "
                f"Choose from: {', '.join(entry_class.devices)}."
            )
    place = f"engines.{name}.options"
    try:
        entry = entry_class(name, settings, validate(entry_class.Options, settings.options))
        for device_type, platform in settings.platforms.items():
            place = f"engines.{name}.platforms.{device_type}.options"
            validate(entry_class.Options, settings.options | platform.options)
            if entry.on(device_type).revision != entry.revision:
                raise SetupError(
                    f"{place}: a job may move between devices, so all need the same weights. "
                    "List the engine again, under another name, for other weights."
                )
    except InvalidSettingsError as error:
        problems = [f"{place}.{key}: {problem}" for key, problem in error.problems]
        raise SetupError("\n".join(problems)) from error
    return entry
