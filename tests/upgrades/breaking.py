"""Which differences between two surfaces would break a program written against the older."""

from tests.upgrades.surface import LOWER_BOUNDS, STEP, UPPER_BOUNDS


def breaks(old, new):
    found = [f"{name}: is gone" for name in old if name not in new and _parent_is_in(name, new)]
    for name, now in new.items():
        if name in old:
            compare = _as_read if _is_read(name) else _as_sent
            found += [f"{name}: {change}" for change in compare(old[name], now)]
        elif now.get("required") and not _is_read(name) and _parent_is_in(name, old):
            found += [] if _has_a_packaged_default(name) else [f"{name}: is new and required"]
    return found


def _has_a_packaged_default(name):
    return name.startswith(f"settings{STEP}") and "*" not in name


def _is_read(name):
    return f"{STEP}gives" in name


def _parent_is_in(name, surface):
    parent = name.rpartition(STEP)[0]
    return parent in surface or parent in ("", "*")


def _as_sent(then, now):
    if now.get("required") and not then.get("required"):
        yield "has become required"
    if now.get("types") != ["any"] and (lost := _beyond(then, now, "types")):
        yield f"no longer takes {lost}"
    if "values" in now and ("values" not in then or _beyond(then, now, "values")):
        yield "takes fewer values"
    for bounds, sign in ((LOWER_BOUNDS, 1), (UPPER_BOUNDS, -1)):
        for bound in set(bounds) & set(now):
            if bound not in then or sign * now[bound] > sign * then[bound]:
                yield f"has a tighter {bound}"
    for fact in ("default", "position"):
        if fact in then and then[fact] != now.get(fact):
            yield f"has another {fact}"


def _as_read(then, now):
    if then.get("required") and not now.get("required"):
        yield "may now be absent"
    if then.get("types") != ["any"] and (gained := _beyond(now, then, "types")):
        yield f"may now be {gained}"
    if "values" in now and (lost := _beyond(then, now, "values")):
        yield f"is no longer ever {lost}"


def _beyond(these, those, fact):
    return ", ".join(str(each) for each in these.get(fact, []) if each not in those.get(fact, []))
