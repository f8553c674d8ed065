"""What an attack knows or supposes, as values of wires, so that another can take it as evidence."""

from collections.abc import Mapping

from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.evidence import Bits

Pair = tuple[bytes, bytes]
"""A plaintext and its ciphertext."""


def exact(value: int, width: int) -> Bits:
    return Bits(value, (1 << width) - 1)


def exact_texts(plaintext: bytes, ciphertext: bytes) -> dict[str, Bits]:
    texts = {PLAINTEXT: plaintext, CIPHERTEXT: ciphertext}
    return {name: exact(int.from_bytes(text), 8 * len(text)) for name, text in texts.items()}


def known_wires(circuit: Circuit, bits: Mapping[int, int]) -> dict[str, Bits]:
    """The variables' values, each as a bit of the first wire that has it."""
    wires, left = {}, dict(bits)
    for name, word in circuit.wires.items():
        value = mask = 0
        for shift, literal in enumerate(reversed(word)):
            if literal > 1 and literal >> 1 in left:
                value |= (left.pop(literal >> 1) ^ literal & 1) << shift
                mask |= 1 << shift
        if mask:
            wires[name] = Bits(value, mask)
    return wires
