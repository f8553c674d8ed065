"""Letting the solvers finish a key of which likelihoods have settled a part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sidelock.attacks.recovery.recover import recover_key
from sidelock.attacks.recovery.verdict.check import Confirmed, confirmed
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation
from sidelock.cnf_gen.evidence.known import Pair, exact_texts, known_wires

MOST_OPEN_BITS = 40  # beyond this, pairs alone take a solver or an enumeration many hours
_OBSERVATIONS = 4  # enough to make any key unique; all the pairs confirm it


@dataclass(frozen=True)
class PartialKey:
    wires: dict[str, Bits]
    pairs: list[Pair]


def partial_key(
    circuit: Circuit, bits: Mapping[int, int], information: int, pairs: Sequence[Pair]
) -> PartialKey | None:
    """From key-side bits, if few enough stay open. `information` is how many are independent."""
    open_bits = len(circuit.key_variables) - min(len(bits), information)
    if not pairs or not 0 < open_bits <= MOST_OPEN_BITS:
        return None
    return PartialKey(known_wires(circuit, bits), list(pairs))


def complete_key(cipher: str, partial: PartialKey, seed: int) -> list[Confirmed]:
    """The key; or none, and then one of the given bits is wrong. Run it as a job with a limit."""
    circuit = load_cipher(cipher)
    observations = [
        Observation(number, partial.wires | exact_texts(*pair))
        for number, pair in enumerate(partial.pairs[:_OBSERVATIONS], 1)
    ]
    verdict = recover_key(Evidence(circuit, observations), "cadical", seed, lambda _: None, False)
    found = verdict.key and confirmed(circuit, int(verdict.key, 16), partial.pairs)
    return [found] if found else []
