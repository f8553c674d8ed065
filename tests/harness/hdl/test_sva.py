"""The monitors against the standard's semantics, written naively over whole traces."""

import json
import os
import random
from pathlib import Path

import pytest
from and_gates import gates_of, simulate

from sidelock.harness.errors import InputError
from sidelock.harness.hdl import Reading
from sidelock.harness.hdl.lowering import Lowered
from sidelock.harness.hdl.words import Parsed
from sidelock.harness.sources import Sources

CYCLES, RUNS = 14, 48
HEADER = "module top (input logic clk, a, b, c, off, input logic [1:0] w);\n"
SEEDS = os.environ.get("SIDELOCK_SVA_SEEDS", "1").split(",")


def at(trace, time, name):
    """Before the trace, the test starts each register of $past at zero."""
    return trace[time][name] if time >= 0 else 0


CONDITIONS = {
    "a": lambda s, t: at(s, t, "a"),
    "b": lambda s, t: at(s, t, "b"),
    "!c": lambda s, t: not at(s, t, "c"),
    "a || c": lambda s, t: at(s, t, "a") or at(s, t, "c"),
    "w": lambda s, t: at(s, t, "w"),
    "w != 2'd1": lambda s, t: at(s, t, "w") != 1,
    "b ? a : !c": lambda s, t: at(s, t, "a") if at(s, t, "b") else not at(s, t, "c"),
    "$past(a)": lambda s, t: at(s, t - 1, "a"),
    "$past(w, 2) <= w": lambda s, t: at(s, t - 2, "w") <= at(s, t, "w"),
    "$stable(w)": lambda s, t: at(s, t - 1, "w") == at(s, t, "w"),
    "$rose(w)": lambda s, t: not at(s, t - 1, "w") & 1 and at(s, t, "w") & 1,
    "!$fell(b)": lambda s, t: not (at(s, t - 1, "b") and not at(s, t, "b")),
    "$past($rose(a)) || b": lambda s, t: (
        (at(s, t - 1, "a") and not at(s, t - 2, "a")) or at(s, t, "b")
    ),
}


def random_sequence(rng, size):
    if size == 1:
        return rng.choice(list(CONDITIONS))
    least, left = rng.randrange(3), rng.randrange(size)
    most = least + rng.choice([0, 0, 1, 2])
    first = random_sequence(rng, left) if left else None
    return ("##", first, least, most, random_sequence(rng, max(1, size - max(left, 1))))


def random_property(rng, arrows):
    if not arrows:
        return random_sequence(rng, rng.randint(1, 4))
    arrow = rng.choice(["|->", "|=>"])
    return (arrow, random_sequence(rng, rng.randint(1, 3)), random_property(rng, arrows - 1))


def written(rng, node, declarations):
    """Now and then, a part goes into a declaration that takes one signal as its argument."""
    if isinstance(node, str):
        return node
    if node[0] == "##":
        _, first, least, most, second = node
        delay = rng.choice([f"{least}", f"(One * {least})"]) if least == most else ""
        before = written(rng, first, declarations) if first else ""
        after = written(rng, second, declarations)
        text = f"{before} ##{delay or f'[{least}:One * {most}]'} "
        text += after if isinstance(second, str) else f"({after})"
    else:
        text = f" {node[0]} ".join(written(rng, part, declarations) for part in node[1:])
    if rng.random() < 0.75:
        return text
    kind, name = "sequence" if node[0] == "##" else "property", f"named{len(declarations)}"
    declarations.append(f"{kind} {name}(x); {text.replace('!c', '!x')}; end{kind}")
    return f"{name}(c && 1)"


def ends(node, trace, start, known):
    """Where a match can end, if the trace goes on after `known` cycles as best suits it."""
    if isinstance(node, str):
        return {start} if start >= known or CONDITIONS[node](trace, start) else set()
    _, first, least, most, second = node
    return {
        end
        for middle in (ends(first, trace, start, known) if first else {start})
        for delay in range(least, most + 1)
        for end in ends(second, trace, middle + delay, known)
    }


def outcomes(node, trace, start):
    """The cycles in which an attempt fails, and those in which it matches."""
    if isinstance(node, str) or node[0] == "##":
        dead = [now for now in range(start, CYCLES) if not ends(node, trace, start, now + 1)]
        return set(dead[:1]), ends(node, trace, start, CYCLES)
    each = [
        outcomes(node[2], trace, end + (node[0] == "|=>"))
        for end in ends(node[1], trace, start, CYCLES)
    ]
    return set().union(*(one for one, _ in each)), set().union(*(other for _, other in each))


@pytest.mark.parametrize("seed", SEEDS)
def test_monitors_fire_in_just_the_cycles_that_the_semantics_gives(tmp_path: Path, seed: str):
    rng = random.Random(seed)
    cases, lines, declarations = [], [], []
    for number in range(40):
        kind = rng.choice(["assert", "assert", "assume", "cover"])
        node, can_stop = random_property(rng, rng.choice([0, 1, 1, 1, 2])), rng.random() < 0.5
        start = rng.choice(["", "@(posedge clk) "]) + ("" if can_stop else "disable iff (0) ")
        lines.append(f"p{number}: {kind} property ({start}{written(rng, node, declarations)});")
        cases.append((kind, node, can_stop))
    defaults = "default clocking @(posedge clk); endclocking default disable iff (off);"
    body = "\n".join(["localparam One = 1;", defaults, *declarations, *lines])
    (tmp_path / "top.sv").write_text(f"{HEADER}{body}\nendmodule\n")
    sources = Sources([tmp_path / "top.sv"])
    design = json.loads(sources.through_slang(tmp_path, Reading(sources.units, "top", {}, True)))
    top = design["modules"]["top"]
    for number, (kind, _, _) in enumerate(cases):
        cell = top["cells"].pop(f"p{number}")
        assert cell["parameters"]["FLAVOR"] == kind
        for pin in ("A", "EN"):
            top["ports"][f"{pin}{number}"] = {
                "direction": "output",
                "bits": cell["connections"][pin],
            }
    (tmp_path / "top.json").write_text(json.dumps(design))

    def cycle(bias):
        flags = {name: int(rng.random() < bias) for name in "abc"}
        return flags | {"w": rng.randrange(4), "off": int(rng.random() < 0.1)}

    traces = [[cycle(bias) for _ in range(CYCLES)] for bias in [0.3, 0.5, 0.8] * (RUNS // 3)]
    pins = {name: (name, 0) for name in ("a", "b", "c", "off")} | {
        "w[0]": ("w", 0),
        "w[1]": ("w", 1),
    }
    inputs = [
        {
            pin: sum((trace[time][name] >> bit & 1) << run for run, trace in enumerate(traces))
            for pin, (name, bit) in pins.items()
        }
        for time in range(CYCLES)
    ]
    seen = list(simulate(gates_of(tmp_path, "read_json top.json"), inputs, RUNS))
    fired = 0
    for number, (kind, node, can_stop) in enumerate(cases):
        for run, trace in enumerate(traces):
            expected = {
                end
                for start in range(CYCLES)
                for end in outcomes(node, trace, start)[kind == "cover"]
                if end < CYCLES and not (can_stop and any(c["off"] for c in trace[start : end + 1]))
            }
            found = {
                time
                for time, wires in enumerate(seen)
                if wires[f"EN{number}"] >> run & 1
                and wires[f"A{number}"] >> run & 1 == (kind == "cover")
            }
            assert found == expected, (lines[number], trace)
            fired += bool(found)
    assert 0.3 < fired / (len(cases) * RUNS) < 0.95


def clocked(text):
    return f"assert property (@(posedge clk) {text});"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (clocked("a[*3] |-> b"), r"repetition \[\*n\]"),
        (clocked("a |-> b[->1]"), "goto repetition"),
        (clocked("a |-> b[=1]"), "non-consecutive repetition"),
        (clocked("a[+] |-> b"), r"repetition \[\+\]"),
        (clocked("a |-> ##[1:$] b"), "unbounded delay"),
        (clocked("a |-> ##[+] b"), "unbounded delay"),
        (clocked("a |-> s_eventually b"), "`s_eventually`"),
        (clocked("a throughout (b ##1 c)"), "`throughout`"),
        (clocked("a until b"), "`until`"),
        (clocked("not (a ##1 b)"), "`not`"),
        (clocked("(a ##1 b) or c"), "`or`"),
        (clocked("first_match(a ##[1:2] b) |-> c"), "`first_match`"),
        (clocked("if (a) b else c"), "`if`"),
        (clocked("!$isunknown(a)"), r"`\$isunknown`"),
        (clocked("a |=> @(negedge clk) b"), "a second clock"),
        (clocked("(a, $display(b)) |-> c"), "a match item"),
        ("assert property (@(posedge clk iff a) b);", "`iff`"),
        ("assert property (@(clk) b);", "without posedge"),
        ("assert property (a |=> b);", "has no clock"),
        ("property p; int v; a; endproperty " + clocked("p"), "a local variable"),
        ("property p; a |=> p; endproperty " + clocked("p"), "recursive property p"),
        ("sequence s; a ##1 b; endsequence " + clocked("s.triggered"), r"\.triggered"),
        ("sequence s; a; endsequence if (1) begin wire a; " + clocked("s") + " end", "again"),
        ("always @(posedge clk) if (a) assert property (b |=> c);", "inside a procedure"),
        ("logic x; always_comb assert (a) else x = 1;", "action"),
        ("final assert (a);", "a final block"),
        ("checker k; endchecker", "a checker"),
    ],
)
def test_the_rest_is_refused_by_name(tmp_path: Path, body: str, cause: str):
    reading = Reading(["top.sv"], "top", {}, formal=True)
    with pytest.raises(InputError, match=cause) as refusal:
        Lowered(Parsed(tmp_path, reading, {"top.sv": f"{HEADER}{body}\nendmodule\n"}), reading)
    assert (refusal.value.file, refusal.value.place) == ("top.sv", "line 2")
