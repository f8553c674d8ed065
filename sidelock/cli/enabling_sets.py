import statistics
import textwrap
from typing import TYPE_CHECKING

from sidelock.cli.text import table

if TYPE_CHECKING:
    from sidelock import EnablingSets, Experiments
    from sidelock.api.experiments import CurvePoint, RuleTimes

_SETS_WIDTH = 48


def enabling_sets(found: "EnablingSets") -> list[str]:
    """Find the least sets of wires whose leak, or faults in which, give away the key."""
    lines = [
        f"{found.cipher}: {len(found.enabling)} minimal enabling sets; "
        f"{len(found.undecided)} undecided; {len(found.untried):,} untried"
    ]
    faults = found.scope.get("faults")
    if found.enabling and faults:
        lines += ["", table(["Wires", "Faults in each", "During", "CPU s"], _fault_rows(found)), ""]
    elif found.enabling:
        header = ["Wires", "Rounds", "Sets", "CPU s", "Published", "For example"]
        lines += ["", table(header, _rows(found)), ""]
    for row in found.published:
        lines.append(
            f"Published rule {row['rule']}: {row['found'] + row['by_subset']} of "
            f"{row['positions']} positions found, {row['by_subset']} through a smaller set"
        )
    if len(found.by_observations) > 1 and not faults:
        header = ["Observations", "Sets", "Of one wire"]
        lines += ["", table(header, _by_observations(found)), ""]
    lines += _protection(found)
    if not found.complete:
        lines.append(f"The search was cut short. To go on, repeat it with --out {found.run}")
    what, count = "leaks", "observations"
    if faults:
        what, count = f"faults of one {faults['model']}", "most faults in a wire"
        if not faults["decrypt"]:
            lines.append("This is for encryption. If the device decrypts too, add --decrypt.")
    scope = (
        f"Simulated {what} with known texts; {count}: {found.scope['observations']}; "
        f"keys a set: {found.scope['keys']}; {found.scope['budget']:g} CPU s a key, "
        f"with {found.scope['solver']}. "
        "Undecided and untried sets may still be enabling. Other wires were not attacked"
        f"{', nor was the control, such as a round counter' if faults else ''}."
    )
    return [*lines, textwrap.fill(scope, 96)]


def _protection(found: "EnablingSets") -> list[str]:
    added = [each for each in found.forced if each["method"] != "enabling set"]
    lines = [f"Added {each['wire']}: {each['text']}" for each in added]
    if found.protection == "futile":
        return [*lines, "No protection can hold: plaintexts and ciphertexts alone give key bits."]
    if found.protect is None or found.final_attack is None:
        needed = " ".join(each["wire"] for each in found.forced)
        lines.append("No advice yet: the attack on what is left exposed did not finish.")
        if needed:
            lines.append(f"Needed so far, and not known to be enough: {needed}")
        return lines
    if "faults" in found.scope:
        return lines + _protection_from_faults(found)
    if found.protect:
        names = " ".join(found.protect)
        lines.append(f"Protect: {names} (every alias too), to break each set found")
    if found.exposed:
        lines.append(f"Left exposed: {' '.join(found.exposed)}")
        seconds = found.final_attack["seconds"]
        lines.append(
            f"Attacked together, these gave no key bit in {seconds:,.1f} CPU s. "
            "More observations open no other attack."
        )
    else:
        lines.append("No searched wire is left exposed.")
    return lines


def _protection_from_faults(found: "EnablingSets") -> list[str]:
    lines = [f"Protect: {' '.join(found.protect)}"] if found.protect else []
    if ranges := found.protect_rounds:
        spans = " and ".join(f"{each['first']} to {each['last']}" for each in ranges)
        count = sum(each["last"] - each["first"] + 1 for each in ranges)
        unit = "cycles" if "@" in found.forced[0]["wire"] else "rounds"
        lines.append(f"Protect {unit} {spans}: {count} in all, and the linear steps that feed them")
    if not found.exposed:
        return [*lines, "No searched wire is left exposed."]
    lines.append(textwrap.fill(f"Left exposed: {' '.join(found.exposed)}", 96))
    return [*lines, "Faults in these showed no bias, and the attack on the nearest got no key."]


def _fault_rows(found: "EnablingSets") -> list[list[str]]:
    return [
        [
            " ".join(entry["wires"]),
            f"{entry['observations']:,}",
            "decryption" if entry.get("decrypt") else "encryption",
            f"{entry['seconds']:.2f}",
        ]
        for entry in found.enabling
    ]


def _by_observations(found: "EnablingSets") -> list[list[str]]:
    rows = []
    for row in found.by_observations:
        alone = " ".join(wires[0] for wires in row["enabling"] if len(wires) == 1)
        rows.append([f"{row['observations']:,}", str(len(row["enabling"])), alone or "-"])
    return rows


def _rows(found: "EnablingSets") -> list[list[str]]:
    groups: dict[tuple[int, int, str], list[tuple[list[str], float]]] = {}
    for entry in found.enabling:
        rules = entry["published_rules"]
        origin = f"rule {', '.join(rules)}" if rules else "no: new" if found.published else "-"
        kind = len(entry["wires"]), entry["rounds"] or 0, origin
        groups.setdefault(kind, []).append((entry["wires"], entry["seconds"]))
    rows = []
    for (size, rounds, origin), entries in sorted(groups.items()):
        sets = ["{" + " ".join(wires) + "}" for wires, _ in entries]
        shown = sets[: max(1, _SETS_WIDTH // (len(sets[-1]) + 1))]
        seconds = statistics.median(seconds for _, seconds in entries)
        examples = " ".join(shown) + (" …" if len(shown) < len(sets) else "")
        rows.append(
            [str(size), str(rounds or "-"), str(len(sets)), f"{seconds:.2f}", origin, examples]
        )
    return rows


def experiments(done: "Experiments") -> list[str]:
    """Time DES attacks against observations, and test each published rule."""
    rows = [_timing(" ".join(row["wires"]), row) for row in done.curves]
    rows += [_timing(f"rule {row['rule']}", row) for row in done.rules]
    header = ["Simulated leak", "Observations", "Recovered", "Median CPU s", "Worst"]
    return [table(header, rows), *([] if done.complete else ["The run was cut short."])]


def _timing(label: str, row: "CurvePoint | RuleTimes") -> list[str]:
    times = (f"{each:.2f}" if each else "-" for each in (row["seconds"], row["worst_seconds"]))
    return [label, str(row["observations"]), f"{row['recovered']} of {row['cases']}", *times]
