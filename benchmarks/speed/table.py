from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from benchmarks.speed.trial import Comparison, Wait, show_time


def tabulate(figures: Sequence[Comparison | Wait]) -> str:
    """Markdown, with the median of each figure's rounds."""
    comparisons = _table(
        ["Work", "Peer", "Its time", "Ours", "Speed", "Note"],
        _compare([each for each in figures if isinstance(each, Comparison)]),
    )
    waits = _table(
        ["Wait", "Time", "Note"], _wait([each for each in figures if isinstance(each, Wait)])
    )
    return "\n\n".join(filter(None, [comparisons, waits]))


def _compare(comparisons: list[Comparison]) -> Iterator[list[str]]:
    for work, peer in dict.fromkeys((each.work, each.peer) for each in comparisons):
        rounds = [each for each in comparisons if (each.work, each.peer) == (work, peer)]
        speeds = [each.speed for each in rounds]
        spread = f" ({min(speeds):.2f} to {max(speeds):.2f})" * (len(rounds) > 1)
        yield [
            work,
            peer,
            show_time(median(each.peer_seconds for each in rounds)),
            show_time(median(each.our_seconds for each in rounds)),
            f"{median(speeds):.2f}{spread}",
            rounds[-1].note,
        ]


def _wait(waits: list[Wait]) -> Iterator[list[str]]:
    for what in dict.fromkeys(each.what for each in waits):
        rounds = [each for each in waits if each.what == what]
        yield [what, show_time(median(each.seconds for each in rounds)), rounds[-1].note]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    rule = "|---" * len(header) + "|"
    return "\n".join([f"| {' | '.join(header)} |", rule, *body]) if body else ""
