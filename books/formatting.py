"""Figures as a person would say them."""

from datetime import UTC, datetime

NOTHING = "–"


def duration(seconds: float | None) -> str:
    """Write a length of time in two units at most."""
    if seconds is None:
        return NOTHING
    if 0 < seconds < 0.95:
        return f"{max(seconds, 0.1):.1f} s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    if minutes < 10:
        return f"{minutes} min {whole_seconds:02} s" if minutes else f"{whole_seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours < 100:
        return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
    return f"{round(seconds / 3600):,} h"


def ago(moment: datetime) -> str:
    seconds = max(0, (datetime.now(UTC) - moment).total_seconds())
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def size(count: float | None) -> str:
    if count is None:
        return NOTHING
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= factor * 0.9995:
            return f"{count / factor:,.{int(count < 10 * factor)}f} {unit}"
    return f"{count:.0f} B"


def percent(fraction: float | None) -> str:
    """Never 0 or 100 unless it is."""
    if fraction is None:
        return NOTHING
    return f"{min(0.99, max(0.01, fraction)) if 0 < fraction < 1 else fraction:.0%}"


def times(speed: float | None) -> str:
    return NOTHING if speed is None else f"{speed:,.{int(speed < 100)}f}×"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
