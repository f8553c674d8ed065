"""The published enabling sets, only ever compared with what a search has found.

docs/key-recovery.md states the rules and their source.
"""

from collections.abc import Callable, Iterator

Instance = tuple[str, list[str]]
"""A rule's name, and the wires that it names at one position."""

DES_RULES = {
    "1": (("L", 0), ("R", 0), ("L", 2)),
    "2": (("L", 0), ("R", 0), ("L", 3)),
    "3": (("L", 3), ("L", 4), ("R", 4)),
    "4": (("L", 2), ("L", 4), ("R", 4)),
    "5": (("L", 0), ("R", 0), ("L", 4), ("R", 4)),
}
DES_POSITIONS = range(1, 14)


def des_wires(rule: str, position: int) -> list[str]:
    return [f"{half}{position + offset}" for half, offset in DES_RULES[rule]]


def _segment(first_round: int) -> list[Instance]:
    return [(rule, des_wires(rule, first_round + i)) for rule in DES_RULES for i in DES_POSITIONS]


def _triple_des(in_scope: Callable[[list[str]], bool]) -> Iterator[Instance]:
    """A set for each segment. With rule 5 throughout, an outer key gives the middle's end."""
    borders = ("L17", "R17", "L33", "R33")
    outer = [[i for i in _segment(start) if in_scope(i[1])] for start in (0, 32)]
    for first_rule, first in outer[0]:
        for last_rule, last in outer[1]:
            if not in_scope(first + last):
                continue
            for rule, middle in _segment(16):
                rules = {first_rule, rule, last_rule}
                if rules == {"5"}:
                    yield "5", first + [name for name in middle if name not in borders] + last
                else:
                    yield "mixed" if "5" in rules else "1-4", first + middle + last


def _aes() -> list[Instance]:
    """The input and output of one round; the plaintext and the ciphertext serve at the ends."""
    inner = [[f"r{r}.start", f"r{r + 1}.start"] for r in range(2, 10)]
    return [("one-round", wires) for wires in (["r2.start"], *inner, ["r10.start"])]


def published_sets(cipher: str, in_scope: Callable[[list[str]], bool]) -> list[Instance]:
    """The published sets that lie within a search's wires and size."""
    sets = {"des": lambda: _segment(0), "3des": lambda: _triple_des(in_scope), "aes128": _aes}
    return [(rule, wires) for rule, wires in sets.get(cipher, list)() if in_scope(wires)]
