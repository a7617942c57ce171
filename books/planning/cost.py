"""Works out how much of a plan has still to be generated, and how long that would take."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice

from books.context import Context
from books.planning.planner import Plan
from rhapsode_schema.projects import RenderCost
from store.cache.audio import KEYS_PER_QUERY, find_takes
from store.monitoring.queues import seconds_to_generate
from store.scheduling.routing import generation_queue
from store.workers import live_workers


def cost_of(context: Context, plan: Plan) -> RenderCost:
    missing, counted = 0, set()
    characters: Counter[str] = Counter()
    segments = iter(plan.segments.planned)
    while page := list(islice(segments, KEYS_PER_QUERY)):
        stored = find_takes(context.db, (new["take_key"] for new in page))
        for new in page:
            if new["take_key"] not in stored:
                missing += 1
                if (key := hash(new["take_key"])) not in counted:  # A repeat is generated once.
                    counted.add(key)
                    characters[new["engine"]] += len(new["text"])
    return RenderCost(
        segments=len(plan.segments),
        cached_segments=len(plan.segments) - missing,
        new_segments=len(counted),
        new_characters=characters.total(),
        render_seconds=_render_seconds(context, plan, characters),
        estimated_seconds=round(plan.estimated_seconds, 1),
        warnings=plan.diagnostics.warnings,
    )


def _render_seconds(context: Context, plan: Plan, characters: Mapping[str, int]) -> float | None:
    """Estimate the time, unless some of the work has no worker whose pace is known."""
    workers = live_workers(context.db)
    by_queue: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for engine, count in characters.items():
        devices = plan.engines[engine].settings.devices
        by_queue[generation_queue(engine, devices, plan.spec.device, workers)][engine] = count
    times = [seconds_to_generate(context.db, *work) for work in by_queue.items()]
    known = [seconds for seconds in times if seconds is not None]
    return round(max(known, default=0), 1) if known == times else None
