"""The strongest attack on some exposed wires together: that of `recover`, at its best.

The planner sees all the wires, with ever more observations. If it has a move with hope, that move
is made on as few of them as will do, and stops at the first key bits that it gets: a third of a
3DES key is a loss too. Bad luck with one key or one budget must not pass for safety, so such a move
counts even if it is still under way at the end. Only an attack without one can fail.
"""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import compress
from operator import or_

from sidelock.attacks.enabling.leaks import (
    SAMPLED_OBSERVATIONS,
    leaked,
    most_observations,
    supposed,
)
from sidelock.attacks.enabling.records import Assault, Ending
from sidelock.attacks.enabling.search import WireSet
from sidelock.attacks.recovery.effort import Effort, OutOfEffortError
from sidelock.attacks.recovery.methods import EASY, Move
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.planning.planner import Tier, applying_moves, best_move
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit
from sidelock.attacks.recovery.search import Search
from sidelock.captures.leaks.simulated import random_key
from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.nodes import Lookup
from sidelock.cnf_gen.gf2 import set_bits

# Each rung takes approximations further. The last is about all that a leak file holds.
_LADDER = (SAMPLED_OBSERVATIONS, 1 << 13, 1 << 18, 1 << 20, 1 << 22, 1 << 24)
# No solver gets through more than one layer of AES's tables that the evidence does not reach.
_WIDE_TABLE_BITS, _MOST_UNREACHED_BITS = 8, 128
_WINDOWS, _WIDEST = 4, 4  # whose wires are tried alone: each takes a plan, and most have no hope
_SOLVER = "cadical"


@dataclass(frozen=True)
class _FirstMove:
    """A first move with hope. None is needed where key-side bits follow by deduction."""

    wires: WireSet
    observations: int
    method: str
    hardness: float
    windows: list[WireSet]
    """The wires that each of its windows reads, the easiest first."""

    @property
    def used(self) -> list[str]:
        """First comes the wire whose protection would hurt it most."""
        uses = Counter(name for names in self.windows for name in names)
        ranked = sorted(uses, key=lambda name: (name not in self.windows[0], -uses[name]))
        return ranked or list(self.wires)


def strongest_attack(
    circuit: Circuit, wires: list[str], budget: float, rng: random.Random
) -> Assault:
    if first_move := _first_move(circuit, tuple(wires)):
        first_move = _narrowed(circuit, first_move)
    elif not wires:
        return Assault(
            ending="failed", wires=[], observations=0, method="none", key_bits=None, seconds=0.0
        )
    seen = first_move.used if first_move else wires
    count = first_move.observations if first_move else SAMPLED_OBSERVATIONS
    count = min(count, most_observations(circuit, seen))
    evidence = leaked(circuit, random_key(circuit, rng), seen, count, rng)
    search, started = Search(evidence, Effort(_SOLVER).limited_to(budget), 0), time.process_time()
    ending: Ending
    try:
        gain = search.first_gain()
        assert gain, f"the true key does not fit {seen}"
        ending, method = "key" if gain.knowledge.is_complete else "part", search.stages[0]["method"]
    except OutOfEffortError:
        gain, ending = None, "under_way" if first_move else "failed"
        method = first_move.method if first_move else "sat"
    return Assault(
        ending=ending,
        wires=seen,
        observations=count,
        method=method,
        key_bits=gain.knowledge.key_bits_known if gain and ending == "part" else None,
        seconds=round(time.process_time() - started, 3),
    )


@lru_cache(maxsize=256)
def _first_move(circuit: Circuit, wires: WireSet) -> _FirstMove | None:
    """With the fewest observations that make it easy, or else the most that any method can use."""
    for count in _LADDER:
        knowledge = supposed(circuit, wires, count)
        if deduced := knowledge.schedule.learnt:
            first = _sources(knowledge, wires)(deduced[:1])
            return _FirstMove(wires, count, "deduction", 0.0, [first] if first else [])
        move = best_move(knowledge, "promising", "auto")
        can_count = any(map(knowledge.is_narrow, knowledge.graph.segments))
        if (move and move.hardness <= EASY) or not can_count:
            break
    if not (move and _has_hope(knowledge, move)):
        # The planner's first choice must not hide a later one that has hope.
        tiers: list[Tier] = ["promising", "slow"] if move else ["slow"]
        others = (each for tier in tiers for each in applying_moves(knowledge, tier, "auto"))
        if not (move := next((each for each in others if _has_hope(knowledge, each)), None)):
            return None
    variables_of, sources, windows = knowledge.graph.variables_of, _sources(knowledge, wires), []
    for subcircuit in sorted(
        move.subcircuits, key=lambda subcircuit: (subcircuit.hardness, subcircuit.span)
    ):
        windows.append(
            sources(variable for node in subcircuit.nodes for variable in variables_of[node])
        )
    count = SAMPLED_OBSERVATIONS if move.is_exhaustive else count
    return _FirstMove(wires, count, move.name, move.hardness, list(filter(None, windows)))


def _has_hope(knowledge: Knowledge, move: Move) -> bool:
    def stops_solvers(subcircuit: Subcircuit) -> bool:
        nodes = (knowledge.graph.nodes[index] for index in subcircuit.nodes)
        is_wide = any(isinstance(n, Lookup) and n.table.inputs >= _WIDE_TABLE_BITS for n in nodes)
        is_deep = subcircuit.hardness * subcircuit.information > _MOST_UNREACHED_BITS
        return subcircuit.hardness > EASY and is_wide and is_deep

    return (
        not move.is_exhaustive
        or not move.subcircuits
        or not all(map(stops_solvers, move.subcircuits))
    )


def _narrowed(circuit: Circuit, first_move: _FirstMove) -> _FirstMove:
    """On the fewest wires that have hope, so that none is protected only for another's sake."""
    if not first_move.windows:
        return _first_move(circuit, ()) or first_move
    easiest = first_move.windows[0]
    alone = [
        (name,)
        for window in first_move.windows[:_WINDOWS]
        if len(window) <= _WIDEST
        for name in window
    ]
    for choices in (alone, [easiest]):
        found = filter(None, (_first_move(circuit, wires) for wires in dict.fromkeys(choices)))
        best = min(found, key=lambda each: (each.hardness, each.observations), default=None)
        if best and best.hardness <= max(EASY, first_move.hardness):
            return best
    return first_move


def _sources(knowledge: Knowledge, wires: WireSet) -> Callable[[Iterable[int]], WireSet]:
    """For any variables, the wires from which the known ones among them were deduced."""
    circuit = knowledge.graph.circuit
    public = supposed(circuit, [], 1).deductions[0].known
    origins = [0] * circuit.variables  # a bit for each wire
    for at, name in enumerate(wires):
        for variable in (literal >> 1 for literal in circuit.wire(name)):
            origins[variable] |= (not public[variable]) << at
    for step in knowledge.deductions[0].steps:
        origin = reduce(or_, (origins[literal >> 1] for literal in step.sources), 0)
        for literal in compress(step.targets, step.fresh):
            origins[literal >> 1] = 0 if public[literal >> 1] else origin

    def sources(variables: Iterable[int]) -> WireSet:
        return tuple(wires[at] for at in set_bits(reduce(or_, (origins[v] for v in variables), 0)))

    return sources
