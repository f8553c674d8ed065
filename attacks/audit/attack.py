"""The audit's second half: attacks on a fresh key, from one observer's view alone.

The facts become evidence on one more wire of the cipher, and the key search does the rest.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sidelock.attacks.audit.attempts import KeyAnswer, Prospect
from sidelock.attacks.audit.profile import Seen
from sidelock.attacks.recovery.planning.advice import observations_needed
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.planning.planner import estimate
from sidelock.attacks.recovery.recover import recover_key
from sidelock.attacks.recovery.verdict import Verdict
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.lanes import untranspose
from sidelock.cnf_gen.circuit.nodes import Xor
from sidelock.cnf_gen.evidence import Batch, Evidence, Observation
from sidelock.cnf_gen.evidence.known import exact
from sidelock.harness.jobs import publish

Facts = Mapping[tuple[int, ...], int]

SOLVER = "cadical"
_SEEN = "seen"


def facts_of(seen: Seen, findings: Collection[int] | None = None) -> Facts:
    """All that is seen, or what these findings alone show."""
    return {
        variables: lanes
        for source in seen.sources
        if findings is None or all(number in findings for number in source.findings)
        for variables, lanes in source.facts
    }


def evidence_of(
    cipher: Circuit, facts: Facts, blocks: Sequence[tuple[int | None, int | None]]
) -> Evidence:
    """On the cipher with one more wire, whose bits are the facts."""
    rounds = {variable: node.round for node in cipher.nodes for variable in node.outputs}
    gates: list[Xor] = []
    literals, slices = [], []
    for variables, lanes in facts.items():
        if len(variables) > 1:
            if all((variable,) in facts for variable in variables):
                continue
            last = max(rounds.get(variable, 0) for variable in variables)
            gates.append(
                Xor(tuple(2 * v for v in variables), (cipher.variables + len(gates),), last)
            )
        literals.append(2 * (gates[-1].outputs[0] if len(variables) > 1 else variables[0]))
        slices.append(lanes)
    circuit = replace(
        cipher,
        variables=cipher.variables + len(gates),
        nodes=[*cipher.nodes, *gates],
        wires={**cipher.wires, _SEEN: tuple(literals)},
        wire_rounds={**cipher.wire_rounds, _SEEN: 0},
    )
    names = (PLAINTEXT, CIPHERTEXT, _SEEN) if literals else (PLAINTEXT, CIPHERTEXT)
    observations = []
    for at, value in enumerate(untranspose(slices, len(blocks))):
        pairs = zip(names, (*blocks[at], value), strict=False)
        observations.append(
            Observation(
                at + 1, {n: exact(v, len(circuit.wires[n])) for n, v in pairs if v is not None}
            )
        )
    return Evidence(circuit, observations)


def knowledge_of(evidence: Evidence) -> Knowledge:
    return Knowledge(graph_of(evidence.circuit), [Batch(evidence.circuit, evidence.observations)])


def assess(cipher: str, seen: Seen) -> Prospect:
    knowledge = knowledge_of(evidence_of(load_cipher(cipher), facts_of(seen), seen.blocks))
    work = sum(len(knowledge.basis(segment)) for segment in knowledge.graph.segments)
    publish(Prospect(work, True))
    return Prospect(work, estimate(knowledge).hardness < math.inf)


def search(evidence: Evidence, seed: int) -> KeyAnswer:
    def answer(verdict: Verdict) -> KeyAnswer:
        fixed = verdict.fixed["bits"] if verdict.fixed else 0
        return KeyAnswer(verdict.key, fixed)

    return answer(recover_key(evidence, SOLVER, seed, lambda v: publish(answer(v)), explain=False))


def attack(
    cipher: str, seen: Seen, seed: int, findings: list[int] | None = None, first: int | None = None
) -> KeyAnswer:
    """From what some findings show, in the first few blocks; by default, from everything."""
    evidence = evidence_of(load_cipher(cipher), facts_of(seen, findings), seen.blocks)
    answer = search(replace(evidence, observations=evidence.observations[:first]), seed)
    firm = tuple(source for source in seen.sources if source.is_firm)
    if answer.key or len(firm) in (0, len(seen.sources)):
        return answer
    return attack(cipher, replace(seen, sources=firm), seed, findings, first)


def forecast(cipher: str, seen: Seen) -> int | None:
    """How many observations would take the attack further, if more would."""
    root = knowledge_of(evidence_of(load_cipher(cipher), facts_of(seen), seen.blocks))
    return observations_needed(root)
