"""SAT on all the hard constraints, with a rising bound on the number of flipped bits.

Once a bound is exhausted, every key with that few errors has been listed, and the chance of more
errors bounds the chance that the true key is missing. It is also the one method that puts weights
and relations between runs into its formula.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods import Weighing
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.verdict.check import Checker, Key
from sidelock.attacks.recovery.verdict.fit import Meter, Raised, Rates, binomial_tail, noisy_values
from sidelock.attacks.recovery.verdict.shortlist import Shortlist, every_key, one_stage
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.nodes import Lookup
from sidelock.cnf_gen.encoding.clauses import ONE, ZERO, Formula
from sidelock.cnf_gen.encoding.query import encode_observations, needed_nodes
from sidelock.cnf_gen.evidence import Evidence, Noisy, Observation, masked

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

_WHOLE_OBSERVATIONS = 2  # two pairs make most keys unique, and each slows the solver
_MOST_OBSERVATIONS = 64  # looked at for the first formula
_NOISY_BITS = 256  # the counter grows with these, times the errors allowed
_CONFLICTS_A_TURN = 4000  # about a tenth of a second
_REJECTIONS = 4  # wrong keys that get through, before the formula is made again with more
_WAITING_WEIGHT = 8.0  # where guessing applies, it nearly always wins
_LOADING_SECONDS, _USUAL_COPIES, _ENTRIES_A_SECOND = 0.1, 4, 16_000  # a first formula's cost
_GUESSING_SECONDS = 0.5  # with errors both ways, a schedule usually falls to guessing by then


def _is_about_schedule(evidence: Evidence, observation: Observation) -> bool:
    key_side = graph_of(evidence.circuit).key_side
    words = map(evidence.circuit.wire, (*observation.wires, *observation.inexact))
    return all(key_side[signal >> 1] for word in words for signal in word)


def _first_choice(evidence: Evidence) -> dict[int, Observation]:
    """A few whole observations; and more that are short without the text far from their leaks."""
    circuit, graph = evidence.circuit, graph_of(evidence.circuit)

    @cache
    def size(names: tuple[str, ...]) -> int:
        return len(needed_nodes(graph, (x for name in names for x in circuit.wire(name))))

    ordered = sorted(evidence.observations, key=lambda o: -len(o.wires) - 2 * len(o.inexact))
    chosen = {observation.number: observation for observation in ordered[:_WHOLE_OBSERVATIONS]}
    nodes_left, noisy_left = 2 * len(graph.data_nodes), _NOISY_BITS
    for observation in ordered[_WHOLE_OBSERVATIONS:_MOST_OBSERVATIONS]:
        wires = observation.wires
        shorter = ({n: v for n, v in wires.items() if n != far} for far in (CIPHERTEXT, PLAINTEXT))
        if PLAINTEXT in wires and CIPHERTEXT in wires and observation.inexact:
            wires = min(shorter, key=lambda kept: size((*kept, *observation.inexact)))
        nodes_left -= size((*wires, *observation.inexact))
        noisy_left -= sum(value.mask.bit_count() for value in noisy_values(observation).values())
        if min(nodes_left, noisy_left) < 0:
            break
        chosen[observation.number] = replace(observation, wires=wires)
    return chosen


@dataclass(frozen=True, kw_only=True)
class BoundingErrors(Weighing):
    name: str = "sat"

    def candidates(self, branch: Branch, search: "Search") -> Iterator[Shortlist | None]:
        return _solve(search.evidence, search.checker, search.meter, search.effort)


def bounded_errors(knowledge: Knowledge) -> BoundingErrors | None:
    """It leads on hard constraints of the key schedule. Otherwise it waits, and the longer the
    more tables it must encode."""
    evidence, graph = knowledge.evidence, knowledge.graph
    if evidence is None or evidence.is_plain:
        return None
    first = evidence.observations[:_MOST_OBSERVATIONS]
    if not all(_is_about_schedule(evidence, observation) for observation in first):
        nodes = (graph.nodes[index] for index in graph.data_nodes)
        entries = sum(len(node.table.values) for node in nodes if isinstance(node, Lookup))
        delay = _LOADING_SECONDS + entries * min(len(first), _USUAL_COPIES) / _ENTRIES_A_SECOND
    elif any(all(value.flip) for o in first for value in noisy_values(o).values()):
        delay = _GUESSING_SECONDS
    else:
        return BoundingErrors()
    return BoundingErrors(weight=_WAITING_WEIGHT, delay=delay, is_long_shot=True)


def _solve(
    evidence: Evidence, checker: Checker, meter: Meter, effort: Effort
) -> Iterator[Shortlist | None]:
    """Ever better shortlists, and None whenever other methods may have a turn.

    A few observations are encoded, and more only if they let wrong keys through.
    """
    chosen = _first_choice(evidence)
    found: list[Key] = []

    def shortlist(cut_share: float) -> Shortlist:
        stages = one_stage("sat")
        return Shortlist(keys=found[:], cut_share=cut_share, raised=meter.raised, stages=stages)

    while True:
        problem = _Problem(evidence, [chosen[number] for number in sorted(chosen)], effort)
        for key in found:
            problem.exclude(key)
        objections: list[list[Observation]] = []
        while len(objections) < _REJECTIONS:
            if (answer := problem.solve()) is None:
                yield None
            elif answer:
                problem.exclude(key := problem.key())
                if objection := checker.objection(key):
                    if any(chosen.get(o.number) != o for o in objection):
                        objections.append(objection)
                else:
                    found.append(key)
                is_news = not objection and len(found).bit_count() == 1
                yield shortlist(problem.chance_of_more_errors(meter.raised)) if is_news else None
            elif problem.is_unbounded:
                yield replace(every_key(found, one_stage("sat")), raised=meter.raised)
                return
            else:
                problem.allow_another_error()
                yield shortlist(problem.chance_of_more_errors(meter.raised))
        chosen |= {o.number: o for objection in objections for o in objection}


def _surprise(value: Noisy, reading: int) -> float:
    """How much likelier a reading is to be right than wrong; 0 where one rate is hard."""
    if not all(value.flip):
        return 0.0
    return math.log2(value.chance(reading, reading) / value.chance(reading, 1 - reading))


class _Problem:
    """Only the rarer kinds of error are counted: in a cold boot, the zeros that became ones."""

    def __init__(self, evidence: Evidence, observations: Sequence[Observation], effort: Effort):
        circuit = evidence.circuit
        noisy = [noisy_values(observation).items() for observation in observations]
        most = max((_surprise(v, r) for each in noisy for _, v in each for r in (0, 1)), default=0)
        keep = {x for each in noisy for name, _ in each for x in circuit.wire(name)} if most else ()
        query = encode_observations(circuit, observations, {}, tuple(keep))
        self._formula: Formula = query.formula
        self._key = {v: query.schedule.literal(2 * v) for v in circuit.key_variables}
        self._errors: list[int] = []
        self._exposed = Counter[tuple[Rates, tuple[int, ...]]]()
        for instance, values in zip(query.instances, noisy, strict=True):
            for name, value in values:
                counted = [r for r in (0, 1) if most and 2 * _surprise(value, r) >= most]
                for signal, shift in masked(circuit.wire(name), value.mask) if counted else ():
                    self._exposed[value.flip, tuple(counted)] += 1
                    if (reading := value.value >> shift & 1) in counted:
                        self._errors.append(instance.literal(signal ^ reading))
        self._bound, self._reached = -1, [ONE] * (len(self._errors) + 1)
        self.allow_another_error()
        self._solver = effort.open_solver(self._formula)

    def allow_another_error(self) -> None:
        """A further row of a unary counter: whether the first n errors exceed the bound."""
        row = [ZERO]
        for error, one_fewer in zip(self._errors, self._reached, strict=False):
            row.append(self._formula.fresh())
            self._formula.add([-row[-2], row[-1]])
            self._formula.add([-error, -one_fewer, row[-1]])
        self._bound, self._reached = self._bound + 1, row

    @property
    def is_unbounded(self) -> bool:
        return self._bound >= len(self._errors)

    def chance_of_more_errors(self, raised: Raised) -> float:
        """That the true key is beyond the bounds that have been exhausted."""
        expected = sum(
            count * max(raised.get(flip, flip)[1 - reading] for reading in counted)
            for (flip, counted), count in self._exposed.items()
        )
        bits = self._exposed.total()
        return (
            1.0 if self._bound < expected + 1 else binomial_tail(bits, expected / bits, self._bound)
        )

    def solve(self) -> bool | None:
        return self._solver.solve([-self._reached[-1]], _CONFLICTS_A_TURN)

    def key(self) -> Key:
        bits = self._solver.values(list(self._key.values()))
        return dict(zip(self._key, map(int, bits), strict=True))

    def exclude(self, key: Key) -> None:
        self._formula.add([-literal if key[v] else literal for v, literal in self._key.items()])
