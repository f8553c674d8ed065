"""Keys and counts as a verdict shows them."""

import math
from collections.abc import Mapping, Sequence

from sidelock.attacks.recovery.verdict import FixedBits, Verdict
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.cnf_gen.circuit import KEY, Circuit, to_hex

CHECKED = "it reproduces every observation in simulation"
SHOWN_KEYS = 8


def shown(circuit: Circuit, keys: Sequence[Key]) -> list[str]:
    return [circuit.format_key(circuit.key_from(key)) for key in keys[:SHOWN_KEYS]]


def fixed_bits(circuit: Circuit, bits: Mapping[int, int]) -> FixedBits:
    width, mask = len(circuit.wires[KEY]), circuit.key_from(dict.fromkeys(bits, 1))
    return {
        "value": to_hex(circuit.key_from(bits), width),
        "mask": to_hex(mask, width),
        "bits": mask.bit_count(),
        "of": len(circuit.key_variables),
    }


def by_chance(chance_log2: float) -> str:
    odds = f"the chance that another fits is below 2^{math.floor(chance_log2) + 1}"
    return f"by the plaintext/ciphertext pairs {odds}"


def ambiguous(
    circuit: Circuit, keys: Sequence[Key], count: int, is_exact: bool, fixed: Mapping[int, int]
) -> Verdict:
    amount = f"{count:,}" if count < 1 << 20 else f"2^{math.floor(10 * math.log2(count)) / 10:g}"
    return Verdict(
        status="ambiguous",
        reason=f"{'' if is_exact else 'at least '}{amount} keys fit the evidence",
        candidates=shown(circuit, keys),
        keys_left=count,
        keys_left_exact=is_exact,
        fixed=fixed_bits(circuit, fixed),
    )
