"""Prints the table of engines in docs/engines.md: `python -m models.catalog.table`."""

from configs.loading import load_settings
from models.catalog.factory import entry_class_of

COLUMNS = (
    "Model",
    "Modes",
    "Languages",
    "Devices",
    "kHz",
    "Weights' licence",
    "Run with real weights",
)
LISTED_LANGUAGES = 10


def table() -> str:
    rows: list[tuple[str, ...]] = [COLUMNS, ("---",) * len(COLUMNS)]
    for name, settings in load_settings(environ={}).engines.items():
        entry = entry_class_of(name, settings)
        if about := entry.about:
            rows.append(
                (
                    f"`{name}`",
                    ", ".join(about.modes),
                    _languages(about.languages),
                    ", ".join(entry.devices),
                    f"{about.sample_rate / 1000:g}" if about.sample_rate else "By voice",
                    about.licence + ": **non-commercial**" * (about.commercial_use is False),
                    ", ".join(about.run_with_real_weights) or "**Never**",
                )
            )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _languages(codes: tuple[str, ...] | None) -> str:
    if codes is None:
        return "No fixed list"
    return ", ".join(codes) if len(codes) <= LISTED_LANGUAGES else str(len(codes))


if __name__ == "__main__":
    print(table(), end="")
