"""The worker's side of `recover`. `source` holds the arguments of `read_leaks`."""

import itertools
import math
import time
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.planning.planner import EXHAUSTIVE, Move
from sidelock.attacks.recovery.recover import recover_key
from sidelock.attacks.recovery.search import Division, Search
from sidelock.attacks.recovery.verdict import Verdict
from sidelock.attacks.recovery.verdict.uniqueness import CHANCE_LIMIT_LOG2, rival_chance_log2
from sidelock.attacks.recovery.verdict.wording import shown
from sidelock.captures.leaks.read import Leaks, read_leaks
from sidelock.cnf_gen.ciphers import cipher_files
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.circuit.layout import layout
from sidelock.cnf_gen.solvers import solver_name
from sidelock.harness.files import sha256
from sidelock.harness.jobs import publish
from sidelock.harness.records import Json

_DRAWN_WIRES = 64
_REPEATED_SECONDS = 2.0  # every cube goes through the earlier moves again
_CUBE_KEYS_LOG2, _MAX_CUBE_BITS = 25, 12


class _TooLongError(Exception):
    """Ends a search, with a description of the move that others should share."""


@lru_cache(maxsize=1)
def _read(path: str, digest: str, cipher: str | None, mode: str | None, iv: str | None) -> Leaks:
    """A worker outlives a job, and on a cluster a run: `digest` tells its files apart."""
    return read_leaks(Path(path), cipher, mode, iv)


def recover_file(
    source: Json,
    solver: str,
    method: str,
    seed: int,
    threads: int = 1,
    may_split: bool = False,
    keys: list[list[int]] | None = None,
    used: list[int] | None = None,
) -> Json:
    """With `may_split`, it stops short of a long move, and describes that under "split"."""
    solver, leaks = solver_name(solver), _read(**source)
    evidence, circuit = leaks.evidence, leaks.evidence.circuit
    names = dict.fromkeys(name for o in evidence.observations for name in (*o.wires, *o.inexact))
    wires = [name for name in names if name not in (PLAINTEXT, CIPHERTEXT)]
    facts = {
        "cipher": circuit.name,
        "mode": leaks.mode,
        "observations": len(evidence),
        "wires": wires,
        "simulated": leaks.simulated,
    }
    details = {
        "layout": layout(circuit, wires[:_DRAWN_WIRES]),
        "cipher_files": {str(file): sha256(file) for file in cipher_files(leaks.cipher)},
    }
    answer: Json = {"details": details}
    started = time.process_time()

    def note(verdict: Verdict) -> None:
        answer["result"] = asdict(verdict) | facts
        publish(answer)

    def delegate(move: Move, is_first: bool) -> None:
        if time.process_time() - started < _REPEATED_SECONDS:
            raise _TooLongError(_split(move) | {"method": method})
        if is_first:  # only a statistical move can have taken that long
            raise _TooLongError(_split(move) | {"method": method.replace("auto", EXHAUSTIVE)})

    note(Verdict(status="undecided", reason="no key was found"))
    found = [dict(zip(circuit.key_variables, bits, strict=True)) for bits in keys or ()]
    division = Division(delegate if may_split else None, found, used)
    try:
        recover_key(evidence, solver, seed, note, True, method, threads, division)
    except _TooLongError as error:
        answer["split"] = error.args[0]
    return answer


def _split(move: Move) -> Json:
    if move.work_log2 > _CUBE_KEYS_LOG2 and move.guessed:
        bits = min(_MAX_CUBE_BITS, math.ceil(move.work_log2) - _CUBE_KEYS_LOG2)
        return {"variables": list(move.guessed[:bits]), "is_enumeration": True}
    widest = max((component.variables for component in move.components), key=len, default=())
    return {"variables": list(widest[:_MAX_CUBE_BITS]), "is_enumeration": False}


def search_cube(source: Json, solver: str, method: str, seed: int, cube: list[list[int]]) -> Json:
    """Up to two keys that fit and have these bits. With fewer, "used" says that there is no other.

    It stops at a key that the plaintext/ciphertext pairs make unique.
    """
    evidence = _read(**source).evidence
    search = Search(evidence, Effort(solver_name(solver), method=method), seed)
    found: Json = {"keys": [], "shown": [], "used": None}
    for key in itertools.islice(search.keys({pair[0]: pair[1] for pair in cube}), 2):
        found["keys"].append([key[variable] for variable in evidence.circuit.key_variables])
        found["shown"] += shown(evidence.circuit, [key])
        found["stages"] = [asdict(stage) for stage in search.stages]
        publish(found)
        if rival_chance_log2(evidence, key) < CHANCE_LIMIT_LOG2:
            return found
    return found | {"used": search.used if len(found["keys"]) < 2 else None}


def advise(source: Json) -> list[Json]:
    from sidelock.attacks.recovery.planning.advice import advice_for

    advice = []
    root = Search(_read(**source).evidence, Effort("cadical"), 0).root
    for each in advice_for(root.knowledge) if root else ():
        advice.append(each)
        publish(advice)
    return advice
