"""What the search needs to know of faults: where to aim, what looks promising, and what is safe.

A set of wires is enabling only by real attacks on simulated faults. Protection asks for more: a
wire is left exposed only if its faults show no bias, and if the real attack on the exposed wires
that are nearest the output fails too. Both run to their ends, so no budget has a say.
"""

import random
import re
import statistics
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sidelock.attacks.enabling.bias import FEW_FAULTS, MANY_FAULTS, Known, bias_of, tells_nothing
from sidelock.attacks.enabling.records import Assault, DescribedWires, FaultScope, SetEstimate
from sidelock.attacks.enabling.strongest import strongest_attack
from sidelock.attacks.enabling.wires import round_of
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.planning.portfolio import shortlists
from sidelock.attacks.recovery.search import Search
from sidelock.captures.leaks.document import MAX_FAULTY
from sidelock.captures.leaks.options import USUAL_BLOCKS
from sidelock.captures.leaks.simulated import random_key, simulate_message, with_faults
from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.layout import layout
from sidelock.cnf_gen.evidence import Evidence, FaultHint
from sidelock.harness.errors import InputError

_FRONTIER = 4  # wires at each end that get all the faults of a file, which takes seconds each
_FINAL_FAULTS = 1 << 12  # in each of those, for the real attack: what it weighs in seconds
_BLUNTNESS = 8  # the test for a bias takes up to this many times the faults that an attack does
_MOST_WORK = 20_000_000  # wires times signals, since each wire takes whole simulations
_SOLVER = "cadical"


class _Aim(NamedTuple):
    distance: int
    """In rounds, from the output."""
    wire: str
    decrypts: bool


def _directions(scope: FaultScope) -> list[bool]:
    return [False, True] if scope["decrypt"] else [False]


def _aims(circuit: Circuit, wires: Sequence[str], directions: Sequence[bool]) -> list[_Aim]:
    """The nearest first."""
    rounds = graph_of(circuit).rounds
    first, last = min(rounds, default=0), max(rounds, default=0)
    aims = (
        _Aim(at - first if decrypts else last - at, wire, decrypts)
        for wire, at in ((wire, round_of(circuit, wire)) for wire in wires)
        for decrypts in directions
    )
    return sorted(aims, key=lambda aim: aim.distance)


def _decrypts(circuit: Circuit, wires: Sequence[str], scope: FaultScope) -> bool:
    """A set is attacked from the end that it is nearer to."""

    def distance(decrypts: bool) -> float:
        return statistics.mean(aim.distance for aim in _aims(circuit, wires, [decrypts]))

    return min(_directions(scope), key=distance)


def describe_targets(
    circuit: Circuit, wanted: Sequence[str] | None, scope: FaultScope
) -> DescribedWires:
    """Two names of one value are no aliases here: a fault in R15 reaches more than one in L16."""
    named = circuit.state_wires if wanted is None else [circuit.find(name)[0] for name in wanted]
    if len(named) > (most := max(1, _MOST_WORK // circuit.variables)):
        cause = (
            f"{len(named):,} are too many to disturb in so large a circuit; the limit is {most:,}"
        )
        raise InputError(cause, place="`wires`", fix="Name fewer.")
    directions = _directions(scope)[::-1]  # a circuit that cannot decrypt is refused at once
    is_idle = {name: all(tells_nothing(circuit, name, way) for way in directions) for name in named}
    if not (names := [name for name, idle in is_idle.items() if not idle]):
        cause = "there is no wire to search in which a fault's effect depends on the key"
        raise InputError(cause, place="`wires`", fix="Name wires ahead of the last tables.")
    return DescribedWires(
        {name: [] for name in names},
        [name for name, idle in is_idle.items() if idle],
        circuit.name,
        list(dict.fromkeys(aim.wire for aim in _aims(circuit, names, _directions(scope)))),
        layout(circuit, names),
        len(_key_parts(circuit, graph_of(circuit).rounds)),
    )


def outlook_of(
    circuit: Circuit, wires: Sequence[str], count: int, scope: FaultScope
) -> SetEstimate:
    """Supposing that each wire whose faults show gives the parts of the key that they pass."""
    graph, decrypts = graph_of(circuit), _decrypts(circuit, wires, scope)
    aims, shape = _aims(circuit, wires, [decrypts]), " ".join(wires)
    hopeless = SetEstimate("hopeless", 0.0, shape, 0, decrypts)
    most = min(max(FEW_FAULTS, _BLUNTNESS * count), MANY_FAULTS)
    known: Known = frozenset()
    before, has_spare = known, False
    for aim in aims:
        # A register is read by its round, or on the way back by the round before.
        number = round_of(circuit, aim.wire)
        around = [n for n in graph.rounds if (n < number if decrypts else n >= number)]
        reached = known.union(*_key_parts(circuit, around))
        has_spare |= reached == known
        before, known = before if reached == known else known, reached
        if not bias_of(circuit, aim.wire, decrypts, most, before):
            return hopeless
    if not all(map(known.issuperset, _key_parts(circuit, graph.rounds))):
        return hopeless
    rounds = aims[-1].distance + 1
    return SetEstimate(
        "borderline" if has_spare else "easy", 1 - 1 / rounds, shape, rounds, decrypts
    )


def _key_parts(circuit: Circuit, rounds: Iterable[int]) -> list[frozenset[int]]:
    graph = graph_of(circuit)
    used = frozenset[int]().union(*map(graph.round_variables.__getitem__, rounds))
    return [part for part in graph.segments if not part.isdisjoint(used)]


def campaign(
    circuit: Circuit,
    key: int,
    wires: Sequence[str],
    count: int,
    scope: FaultScope,
    rng: random.Random,
) -> Evidence:
    """`count` faults in each wire, on as many known texts. The attacker knows where they aim."""
    blocks = simulate_message(circuit, key, [], max(USUAL_BLOCKS, count), rng)
    model, decrypts = scope["model"], _decrypts(circuit, wires, scope)
    blocks = with_faults(circuit, key, blocks, wires, count, rng, model=model, decrypts=decrypts)
    return Evidence(circuit, blocks, fault=None if wires[1:] else FaultHint(wires[0], model))


def strongest_faults(
    circuit: Circuit, wires: list[str], scope: FaultScope, budget: float, rng: random.Random
) -> Assault:
    """With flips of one bit, whatever the search's model: a byte's change may be just that."""
    if (last := strongest_attack(circuit, [], budget, rng))["ending"] != "failed":
        return last
    started, aims = time.process_time(), _aims(circuit, wires, _directions(scope))
    frontier = [aim for way in _directions(scope) for aim in _frontier(circuit, aims, way)]
    for chosen, most in ((aims, MANY_FAULTS), (frontier, MAX_FAULTY)):
        for aim in chosen:
            if bias := bias_of(circuit, aim.wire, aim.decrypts, most):
                return Assault(
                    ending="biased",
                    wires=[aim.wire],
                    observations=bias.faults,
                    method="bias",
                    key_bits=bias.guessed_bits,
                    seconds=round(time.process_time() - started, 3),
                    decrypt=aim.decrypts,
                )
    for way in _directions(scope):
        if nearest := [aim.wire for aim in frontier if aim.decrypts == way]:
            last = _attack(circuit, nearest, way, rng)
            if last["ending"] != "failed":
                break
    return last


def _frontier(circuit: Circuit, aims: Sequence[_Aim], decrypts: bool) -> list[_Aim]:
    """The nearest of each register, since the same one a round earlier can only show less."""
    nearest: dict[str, _Aim] = {}
    for aim in aims:
        register = re.sub(r"@\d+" if "@" in aim.wire else r"\d+", "", aim.wire, count=1)
        is_new = aim.decrypts == decrypts and register not in nearest
        if is_new and not tells_nothing(circuit, aim.wire, decrypts):
            nearest[register] = aim
    return list(nearest.values())[:_FRONTIER]


def _attack(circuit: Circuit, wires: list[str], decrypts: bool, rng: random.Random) -> Assault:
    """It has failed only once its widest search is over, so it takes no budget."""
    key = random_key(circuit, rng)
    blocks = simulate_message(circuit, key, [], _FINAL_FAULTS, rng)
    blocks = with_faults(
        circuit, key, blocks, wires, _FINAL_FAULTS, rng, model="bit", decrypts=decrypts
    )
    started = time.process_time()
    search = Search(Evidence(circuit, blocks), Effort(_SOLVER), 0)
    has_key = any(each.keys for each in shortlists(search))  # which fit every pair
    return Assault(
        ending="key" if has_key else "failed",
        wires=wires,
        observations=_FINAL_FAULTS,
        method="faults",
        key_bits=None,
        seconds=round(time.process_time() - started, 3),
        decrypt=decrypts,
    )
