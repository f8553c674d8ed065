"""The worker's side of `recover`."""

from dataclasses import asdict
from pathlib import Path

from sidelock.attacks.recover import recover_key
from sidelock.attacks.verdict import Verdict
from sidelock.captures.leaks.read import read_leaks
from sidelock.cnf_gen.ciphers import cipher_files
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.layout import layout
from sidelock.cnf_gen.solvers import solver_name
from sidelock.harness.files import sha256
from sidelock.harness.jobs import Json, publish

_DRAWN_WIRES = 64


def recover_file(
    path: str, cipher: str | None, mode: str | None, iv: str | None, solver: str, seed: int
) -> Json:
    solver = solver_name(solver)
    leaks = read_leaks(Path(path), cipher, mode, iv)
    circuit, observations = leaks.evidence.circuit, leaks.evidence.observations
    names = dict.fromkeys(name for o in observations for name in (*o.wires, *o.inexact))
    wires = [name for name in names if name not in (PLAINTEXT, CIPHERTEXT)]
    facts = {
        "cipher": circuit.name,
        "mode": leaks.mode,
        "observations": len(leaks.evidence),
        "wires": wires,
        "simulated": leaks.simulated,
    }
    details = {
        "layout": layout(circuit, wires[:_DRAWN_WIRES]),
        "cipher_files": {str(file): sha256(file) for file in cipher_files(leaks.cipher)},
    }

    def answer(verdict: Verdict) -> Json:
        return {"result": asdict(verdict) | facts, "details": details}

    publish(answer(Verdict(status="undecided", reason="no key was found")))
    return answer(recover_key(leaks.evidence, solver, seed, lambda so_far: publish(answer(so_far))))
