"""Defines each mastering standard's targets, and the limits that its files must meet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from models.audio.formats import FORMATS, Delivery, Margins
from rhapsode_schema.options import Master
from rhapsode_schema.reports import MeasuredLimit

Measure = Literal[
    "rms",
    "peak",
    "noise_floor",
    "room_tone_at_start",
    "room_tone_at_end",
    "length",
    "sample_rate",
    "mp3_bit_rate",
    "loudness",
    "true_peak",
]


class Range(NamedTuple):
    lowest: float | None
    highest: float | None
    unit: str

    def contains(self, value: float) -> bool:
        is_too_low = self.lowest is not None and value < self.lowest
        return not is_too_low and (self.highest is None or value <= self.highest)


@dataclass(frozen=True)
class Standard:
    level: Measure
    target_db: float
    peak: Measure
    ceiling_db: float  # It is below the limit, since encoding raises peaks.
    margins: Margins
    room_tone_db: float | None
    ranges: Mapping[Measure, Range]

    def check(self, readings: Mapping[Measure, float]) -> list[MeasuredLimit]:
        return [
            MeasuredLimit(
                name=name,
                measured=round(readings[name], 2),
                unit=allowed.unit,
                lowest=allowed.lowest,
                highest=allowed.highest,
                passed=allowed.contains(readings[name]),
            )
            for name, allowed in self.ranges.items()
        ]


STANDARDS: dict[Master, Standard] = {
    "acx": Standard(
        level="rms",
        target_db=-20.3,
        peak="peak",
        ceiling_db=-3.7,
        # Guides ask for 0.5 to 1 s at the start, or for 1 to 5.
        margins=Margins(start_ms=1000, end_ms=2500),
        room_tone_db=-72,
        ranges={
            "rms": Range(-23, -18, "dB"),
            "peak": Range(None, -3, "dB"),
            "noise_floor": Range(-90, -60, "dB"),  # Any lower is digital silence.
            "room_tone_at_start": Range(0.5, 5, "s"),
            "room_tone_at_end": Range(1, 5, "s"),
            "length": Range(None, 120, "min"),
            "sample_rate": Range(44_100, 44_100, "Hz"),
            "mp3_bit_rate": Range(192, None, "kbps"),
        },
    ),
    "podcast": Standard(
        level="loudness",
        target_db=-16,
        peak="true_peak",
        ceiling_db=-2.2,
        margins=Margins(start_ms=250, end_ms=1000),
        room_tone_db=None,
        ranges={"loudness": Range(-17, -15, "LUFS"), "true_peak": Range(None, -1, "dBTP")},
    ),
}


def margins_of(delivery: Delivery) -> Margins:
    mastered = STANDARDS[delivery.master].margins if delivery.master else Margins()
    return FORMATS[delivery.format].margins | mastered


def worst_of(chapters: Iterable[Sequence[MeasuredLimit]]) -> list[MeasuredLimit]:
    """Return, for each limit, the chapter's result that is furthest over it or nearest to it."""
    return [min(limits, key=_headroom) for limits in zip(*chapters, strict=True)]


def _headroom(limit: MeasuredLimit) -> tuple[bool, float]:
    lowest, measured, highest = limit["lowest"], limit["measured"], limit["highest"]
    above = float("inf") if lowest is None else measured - lowest
    return limit["passed"], above if highest is None else min(above, highest - measured)


def describe_misses(limits: Iterable[MeasuredLimit]) -> str:
    """Describe the missed limits, except for not being MP3, which has its own warning."""
    return "; ".join(
        _describe(limit)
        for limit in limits
        if not limit["passed"] and (limit["name"], limit["measured"]) != ("mp3_bit_rate", 0)
    )


def _describe(limit: MeasuredLimit) -> str:
    lowest, highest = limit["lowest"], limit["highest"]
    if lowest is None or highest is None:
        allowed = f"at most {highest:g}" if lowest is None else f"at least {lowest:g}"
    else:
        allowed = f"{lowest:g}" if lowest == highest else f"from {lowest:g} to {highest:g}"
    name = limit["name"].replace("_", " ")
    return f"{name} is {limit['measured']:g} {limit['unit']}, and should be {allowed}"
