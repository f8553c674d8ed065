"""Finishing a partly known key with the solvers of `recover`."""

from sidelock.attacks.recovery.recover import recover_key
from sidelock.attacks.recovery.verdict.check import confirmed
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation
from sidelock.cnf_gen.evidence.known import exact_texts
from sidelock.harness.records import Json

_OBSERVATIONS = 4


def finish(cipher: str, wires: dict[str, list[int]], pairs: list[list[str]], seed: int) -> Json:
    """Fields of the result. If no key fits, a subkey was wrong, and none is probable."""
    circuit = load_cipher(cipher)
    texts = [(bytes.fromhex(plain), bytes.fromhex(encrypted)) for plain, encrypted in pairs]
    known = {name: Bits(*bits) for name, bits in wires.items()}
    observations = [
        Observation(number, known | exact_texts(*pair))
        for number, pair in enumerate(texts[:_OBSERVATIONS], 1)
    ]
    verdict = recover_key(Evidence(circuit, observations), "cadical", seed, lambda _: None, False)
    if not verdict.key or not (found := confirmed(circuit, int(verdict.key, 16), texts)):
        return {"work_left_log2": None, "probable": None}
    reason = (
        "the solver completed the subkeys that stand out to a key, which encrypts"
        f" {found.pairs} of {len(pairs)} plaintexts to their ciphertexts"
    )
    return {
        "status": "recovered",
        "key": verdict.key,
        "reason": reason,
        "work_left_log2": None,
        "probable": None,
    }
