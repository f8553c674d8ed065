"""Which of a program's variables are enough for the key, and which to protect.

Whether a set is enough is judged from the cipher's structure, with no solver. The two questions
answer each other: protect the fewest variables that break every known set, and if the rest is
still enough, shrink it to one more set. When the rest is not, the protection is a smallest one.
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
    everything: list[int], is_enough: Enough, so_far: Callable[[FindingSets], None]
) -> FindingSets:
    """`everything` is known to be enough. Until the search is complete, all of it is to protect."""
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
        named = [list(map(str, members)) for members in sets]
        protect = [int(name) for name in smallest_protection(list(map(str, everything)), named)]
        rest = [member for member in everything if member not in protect]
        if not is_enough(rest):
            return answer(protect, True)
        sets.append(_shrunk(rest, is_enough))


def variable_sets(cipher: str, seen: Seen) -> FindingSets:
    circuit = load_cipher(cipher)

    @cache
    def gives_key(shown: frozenset[tuple[int, ...]]) -> bool:
        evidence = evidence_of(circuit, dict.fromkeys(sorted(shown), 0), seen.blocks)
        return bool(shown) and estimate(knowledge_of(evidence)).hardness < BORDERLINE

    everything = sorted({number for source in seen.sources for number in source.findings})
    return find_sets(everything, lambda some: gives_key(frozenset(facts_of(seen, some))), publish)
