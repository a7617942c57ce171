"""The geometry of a small chart. Its SVG is one unit wide for each period, and 100 high."""

from collections.abc import Sequence
from dataclasses import dataclass

HEIGHT = 100
HEADROOM = 0.92
BAR_WIDTH = 0.72


@dataclass(frozen=True)
class Chart:
    width: int
    peak: float
    bars: str
    line: str
    area: str


def chart(values: Sequence[float]) -> Chart:
    peak = max(values)
    tops = [round(HEIGHT * (1 - HEADROOM * value / (peak or 1)), 1) for value in values]
    bars = "".join(
        f"M{x},{HEIGHT}V{min(top, HEIGHT - 2)}h{BAR_WIDTH}V{HEIGHT}z"
        for x, top in enumerate(tops)
        if values[x]
    )
    line = f"M0,{tops[0]}" + "".join(f"V{top}H{x + 1}" for x, top in enumerate(tops))
    return Chart(len(values), peak, bars, line, f"{line}V{HEIGHT}H0z")
