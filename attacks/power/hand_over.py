"""Finishing a partly known key with the solvers of `recover`."""

from collections.abc import Mapping

from sidelock.attacks.power.texts import ENDS, confirming
from sidelock.attacks.recover import recover_key
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation
from sidelock.harness.jobs import Json

_OBSERVATIONS = 4


def known_wires(circuit: Circuit, bits: Mapping[int, int]) -> dict[str, Bits]:
    """The variables' values, each as a bit of the first wire that has it."""
    wires, left = {}, dict(bits)
    for name, word in circuit.wires.items():
        value = mask = 0
        for shift, literal in enumerate(reversed(word)):
            if literal >> 1 in left:
                value |= (left.pop(literal >> 1) ^ literal & 1) << shift
                mask |= 1 << shift
        if mask:
            wires[name] = Bits(value, mask)
    return wires


def finish(cipher: str, wires: dict[str, list[int]], pairs: list[list[str]], seed: int) -> Json:
    """Fields of the result; none if no key fits, since a subkey may have been wrong."""
    circuit = load_cipher(cipher)
    whole = (1 << 4 * len(pairs[0][0])) - 1
    known = {name: Bits(*bits) for name, bits in wires.items()}
    observations = [
        Observation(
            number, known | {e: Bits(int(t, 16), whole) for e, t in zip(ENDS, pair, strict=True)}
        )
        for number, pair in enumerate(pairs[:_OBSERVATIONS], 1)
    ]
    verdict = recover_key(Evidence(circuit, observations), "cadical", seed, lambda _: None, False)
    texts = [(bytes.fromhex(plain), bytes.fromhex(encrypted)) for plain, encrypted in pairs]
    if not verdict.key or not (count := confirming(circuit, int(verdict.key, 16), texts)):
        return {}
    reason = (
        "the solver completed the subkeys that stand out to a key, which encrypts"
        f" {count} of {len(pairs)} plaintexts to their ciphertexts"
    )
    return {
        "status": "recovered",
        "key": verdict.key,
        "reason": reason,
        "work_left_log2": None,
        "probable": None,
    }
