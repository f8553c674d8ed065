"""The worker's side of `enabling-sets` and `experiments`."""

import math
import random
import time

from sidelock.attacks.enabling.published import published_sets
from sidelock.attacks.enabling.wires import candidates
from sidelock.attacks.known import exact
from sidelock.attacks.recover import recover_key
from sidelock.attacks.situation import Situation
from sidelock.attacks.strategy import BORDERLINE, EASY, estimate
from sidelock.captures.leaks.simulated import random_key, simulate_message
from sidelock.cnf_gen.ciphers import built_in_name, load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.evidence import Batch, Evidence, Observation
from sidelock.cnf_gen.graph import graph_of
from sidelock.cnf_gen.layout import layout
from sidelock.cnf_gen.solvers import solver_name
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json

_ESTIMATED_OBSERVATIONS = 256


def describe_wires(cipher: str, wires: list[str] | None, solver: str) -> Json:
    solver_name(solver)
    circuit = load_cipher(cipher)
    found = candidates(circuit, wires)
    if not found.aliases:
        cause = "there is no wire to search" + " that the texts do not give away" * bool(
            found.public
        )
        raise InputError(cause, place="--wires", fix="Name wires that depend on the key.")
    return {"cipher": circuit.name, **vars(found), "layout": layout(circuit, found.aliases)}


def published_within(cipher: str, wires: list[str], max_size: int) -> list[Json]:
    """The published sets that a search could find, under the search's names."""
    circuit = load_cipher(cipher)
    searched = candidates(circuit, wires).aliases
    names = {alias: name for name, others in searched.items() for alias in (name, *others)}
    public = set(candidates(circuit, None).public)

    def in_scope(rule_wires: list[str]) -> bool:
        needed = {names.get(name) for name in rule_wires if name not in public}
        return None not in needed and len(needed) <= max_size

    return [
        {"rule": rule, "wires": sorted({names[n] for n in own if n not in public}, key=wires.index)}
        for rule, own in published_sets(built_in_name(cipher) or "", in_scope)
    ]


def estimate_sets(
    cipher: str, sets: list[list[str]], observations: int, method: str = "auto"
) -> list[Json]:
    """From the circuit's structure alone, how promising each set is."""
    circuit, estimates = load_cipher(cipher), []
    for wires in sets:
        names = (PLAINTEXT, CIPHERTEXT, *wires)
        blank = Observation(1, {n: exact(0, len(circuit.wire(n))) for n in names})
        batch = Batch(circuit, [blank] * min(observations, _ESTIMATED_OBSERVATIONS))
        found = estimate(Situation(graph_of(circuit), [batch], totals=[observations]), method)
        outlook = "easy" if found.hardness <= EASY else "borderline"
        estimates.append(
            {
                "outlook": outlook if found.hardness <= BORDERLINE else "hopeless",
                "hardness": round(found.hardness, 2) if found.hardness < math.inf else None,
                "shape": repr(found.shape),
                "rounds": found.rounds,
            }
        )
    return estimates


def _leaked(
    circuit: Circuit, key: int, wires: list[str], count: int, rng: random.Random
) -> Evidence:
    if count <= _ESTIMATED_OBSERVATIONS or not circuit.takes_only_plaintext:
        return Evidence(circuit, simulate_message(circuit, key, wires, count, rng))
    from sidelock.captures.leaks.npz_format import simulate_columns
    from sidelock.cnf_gen.bulk import Bulk

    return Bulk(circuit, simulate_columns(circuit, key, wires, count, rng)).evidence()


def attack_random_key(
    cipher: str, wires: list[str], observations: int, solver: str, method: str, seed: str
) -> Json:
    """Leak the wires under a fresh key, and attack with the leaks alone."""
    circuit, rng = load_cipher(cipher), random.Random(seed)
    key = random_key(circuit, rng)
    evidence = _leaked(circuit, key, wires, observations, rng)
    started = time.process_time()
    verdict = recover_key(evidence, solver_name(solver), 0, lambda _: None, False, method)
    seconds = time.process_time() - started
    if verdict.status == "inconsistent" or verdict.key not in (None, circuit.format_key(key)):
        raise AssertionError(f"a false verdict on {wires} with seed {seed!r}: {verdict}")
    return {"status": verdict.status, "seconds": round(seconds, 3)}
