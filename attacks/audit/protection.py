"""Which of a program's variables are enough for the key, and which to protect.

Whether a set is enough is judged from the cipher's structure, with no solver. The two questions
answer each other: protect the fewest variables that break every known set, and if the rest is
still enough, shrink it to one more set. When the rest is not, the protection is a smallest one.
It always has each variable that shows key bits, even if too few for the whole key.
"""

from collections.abc import Callable, Sequence
from functools import cache

from sidelock.attacks.audit.attack import evidence_of, facts_of, knowledge_of
from sidelock.attacks.audit.attempts import FindingSets
from sidelock.attacks.audit.profile import Seen
from sidelock.attacks.enabling.protect import smallest_protection
from sidelock.attacks.recovery.methods import BORDERLINE
from sidelock.attacks.recovery.planning.planner import estimate
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.harness.jobs import publish

Enough = Callable[[Sequence[int]], bool]


def _shrunk(members: list[int], is_enough: Enough) -> list[int]:
    """A subset from which nothing can be dropped. The earliest members are kept if they can be."""
    step = len(members)
    while step > 1:
        step = -(-step // 2)
        for start in reversed(range(0, len(members), step)):
            if is_enough(fewer := members[:start] + members[start + step :]):
                members = fewer
    return members


def find_sets(
    everything: list[int],
    is_enough: Enough,
    so_far: Callable[[FindingSets], None],
    forced: Sequence[int] = (),
) -> FindingSets:
    """`everything` is known to be enough. Until the search is complete, all of it is to protect.

    The `forced` findings are to protect in any case.
    """
    sets: list[list[int]] = []

    def answer(protect: list[int], is_complete: bool) -> FindingSets:
        smallest = min(sets, key=len, default=everything)
        return FindingSets(smallest, protect, is_complete)

    for member in everything:
        if is_enough([member]):
            sets.append([member])
            so_far(answer(everything, False))
    if not sets:
        sets.append(_shrunk(everything, is_enough))
    while True:
        so_far(answer(everything, False))
        named = [list(map(str, members)) for members in (*sets, *([each] for each in forced))]
        protect = [int(name) for name in smallest_protection(list(map(str, everything)), named)]
        rest = [member for member in everything if member not in protect]
        if not is_enough(rest):
            return answer(protect, True)
        sets.append(_shrunk(rest, is_enough))


def _showing_key_bits(circuit: Circuit, seen: Seen) -> list[int]:
    """The findings from which, with the texts, follows a bit of the key schedule or an outer round.

    A bit of the first or last round tests a few key bits against a known text.
    """
    graph, texts = graph_of(circuit), (*circuit.wires[PLAINTEXT], *circuit.wires[CIPHERTEXT])
    public, outer = Deduction(graph).given(x >> 1 for x in texts), (1, max(graph.rounds))
    near = {v for node in circuit.nodes if node.round in outer for v in node.outputs}
    telling = [v for v in range(circuit.variables) if graph.key_side[v] or v in near]
    telling = [variable for variable in telling if not public.known[variable]]
    found: set[int] = set()
    for source in seen.sources:
        known = public.given({v for variables, _ in source.facts for v in variables}).known
        if any(known[variable] for variable in telling):
            found.update(source.findings)
    return sorted(found)


def variable_sets(cipher: str, seen: Seen) -> FindingSets:
    circuit = load_cipher(cipher)

    @cache
    def gives_key(shown: frozenset[tuple[int, ...]]) -> bool:
        evidence = evidence_of(circuit, dict.fromkeys(sorted(shown), 0), seen.blocks)
        return bool(shown) and estimate(knowledge_of(evidence)).hardness < BORDERLINE

    everything = sorted({number for source in seen.sources for number in source.findings})
    forced = _showing_key_bits(circuit, seen)
    return find_sets(
        everything, lambda some: gives_key(frozenset(facts_of(seen, some))), publish, forced
    )
