"""A search's findings as the lists that users see."""

import statistics
from collections.abc import Sequence

from sidelock.attacks.enabling.search import Findings
from sidelock.attacks.enabling.trials import Assault
from sidelock.harness.records import Json

_UNTRIED = {
    "hopeless": "estimated to be out of reach",
    "borderline": "borderline, and its shape has not been seen to work",
    "easy": "too many sets of its shape failed",
}


def listed_sets(findings: Findings, published: Sequence[Json]) -> Json:
    """Every set that holds no smaller enabling set, in one of three lists."""
    rules: dict[frozenset[str], list[str]] = {}
    for instance in published:
        rules.setdefault(frozenset(instance["wires"]), []).append(instance["rule"])
    lists: Json = {"enabling": [], "undecided": [], "untried": []}
    for wires in findings.minimal(findings.estimates):
        estimate = findings.estimates[wires]
        entry = {"wires": list(wires), "rounds": estimate["rounds"] or None}
        if seconds := findings.enabling.get(wires):
            named = sorted(set(rules.get(frozenset(wires), [])))
            times = {"seconds": statistics.median(seconds), "worst_seconds": max(seconds)}
            lists["enabling"].append(
                entry
                | times
                | {"observations": findings.observations[wires], "published_rules": named}
            )
        elif wires in findings.undecided:
            lists["undecided"].append(entry | findings.undecided[wires])
        else:
            outlook = estimate["outlook"]
            ran_out = not findings.complete and outlook != "hopeless"
            lists["untried"].append(
                entry | {"reason": "the search was cut short" if ran_out else _UNTRIED[outlook]}
            )
    return lists


def comparison(enabling: Sequence[Json], published: Sequence[Json]) -> list[Json]:
    """For each published rule, how many of its positions the search found again."""
    found = [frozenset(entry["wires"]) for entry in enabling]
    rows: dict[str, Json] = {}
    for instance in published:
        wires, rule = frozenset(instance["wires"]), instance["rule"]
        blank = {"rule": rule, "positions": 0, "found": 0, "by_subset": 0, "missed": []}
        row = rows.setdefault(rule, blank)
        row["positions"] += 1
        if wires in found:
            row["found"] += 1
        elif any(smaller < wires for smaller in found):
            row["by_subset"] += 1
        else:
            row["missed"].append(instance["wires"])
    return sorted(rows.values(), key=lambda row: row["rule"])


def in_words(assault: Assault) -> str:
    """What an attack did, as a clause."""
    wires = " ".join(assault.wires) or "the texts alone"
    seen = f"{wires}, with {assault.observations:,} observation{'s' * (assault.observations > 1)}"
    if assault.ending == "under_way":
        return f"an attack on {seen}, was forecast to work and still under way ({assault.method})"
    part = f"{assault.key_bits} key bits" if assault.key_bits else "bits of a round key"
    return f"{'the key' if assault.ending == 'key' else part} from {seen} ({assault.method})"
