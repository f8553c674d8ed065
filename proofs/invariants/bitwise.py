"""An invariant over single bits of registers, from ABC's PDR. It needs no predicates.

ABC wants registers that start at zero, and no assumptions. So one more register says that the first
cycle is over, before which the others' values come from inputs; and one that an assumption has
been broken, after which nothing counts. Known lemmas are assumptions too.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.encoding.export.aiger import Aig
from sidelock.proofs.engines.abc import Reachability, reachability
from sidelock.proofs.invariants.lemmas import Lemma, Term, is_set
from sidelock.proofs.invariants.system import System
from sidelock.proofs.invariants.words import Words


def search(
    folder: Path,
    system: System,
    words: Words,
    fixed: Mapping[int, int],
    known: Sequence[Lemma],
    seconds: int,
) -> tuple[Reachability, list[Lemma]]:
    """ABC's answer, and the lemmas of its invariant."""
    gates, now = system.gates, system.with_fixed(fixed)
    helped = gates.all_of(map(system.lemma, known))
    cone = system.influence(now, [helped])
    leaves = [each for each in cone if each not in gates.driver]
    stored = [each for each in leaves if each in system.registers]
    names = [f"i{number}" for number in range(len(leaves))]
    graph = Aig([*names, *(f"lo{number}" for number in range(len(stored) + 2))])
    *latches, started, broken = graph.inputs[len(leaves) :]

    def mux(low: int, high: int, select: int) -> int:
        return (
            graph.conjoin(graph.conjoin(low, select ^ 1) ^ 1, graph.conjoin(high, select) ^ 1) ^ 1
        )

    copies = {0: FALSE} | dict(zip(leaves, graph.inputs, strict=False))
    for variable, latch in zip(stored, latches, strict=True):
        initial = system.registers[variable].initial
        first = copies[variable] if initial is None else initial
        copies[variable] = latch if initial == FALSE else mux(first, latch, started)
    for variable in cone:
        if gate := gates.driver.get(variable):
            inputs = [copies[each >> 1] ^ each & 1 for each in gate.inputs]
            two = graph.conjoin if gate.kind == "and" else graph.xor
            copies[variable] = mux(*inputs) if gate.kind == "mux" else two(*inputs)

    def copy(literal: int) -> int:
        return copies[now(literal) >> 1] ^ now(literal) & 1

    counts = graph.all_of([broken ^ 1, copy(system.assumed), mux(TRUE, copy(helped), started)])
    following = [*(copy(system.registers[each].next) for each in stored), TRUE, counts ^ 1]
    fails = graph.conjoin(counts, copy(system.safe) ^ 1)
    answer = reachability(folder, graph.to_bytes({"fails": fails}, following), seconds)

    bits = {system.literals[bit] >> 1: bit for bit in words.state()}
    later = {len(stored): True, len(stored) + 1: False}
    lemmas = [
        tuple(
            (is_set(Term((words.signal([bits[stored[at]]]),))), not value)
            for at, value in cube.items()
            if at not in later
        )
        for cube in answer.unreachable or ()
        if all(cube.get(at, value) == value for at, value in later.items())
    ]
    return answer, lemmas
