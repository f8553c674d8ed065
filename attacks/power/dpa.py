"""The worker's side of `dpa`: a search, its verdict, and the plots."""

import math

from sidelock.attacks.known import known_wires
from sidelock.attacks.phrases import fixed_bits
from sidelock.attacks.power import curves
from sidelock.attacks.power.layers import CONSTANTS, key_bits
from sidelock.attacks.power.leakage import Leakage
from sidelock.attacks.power.models import Choice
from sidelock.attacks.power.opening import NAME_A_CIPHER, facts, opened
from sidelock.attacks.power.scores import SIGNIFICANCE
from sidelock.attacks.power.search import Attempt, Found, Plan, Search
from sidelock.attacks.power.spread import Origin
from sidelock.captures.traces.traceset import Rows
from sidelock.cnf_gen.ciphers import built_in_name
from sidelock.cnf_gen.circuit import KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.table import eliminate
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json, publish

MAX_HANDED_BITS = 40
_FEWEST_TRACES = 8
_KEYS_COMPARED = 1000


def attack(
    source: Json,
    cipher: str | None,
    counter: int | None,
    window: str | None,
    choice: Json,
    plan: Json,
    threads: int,
    setting: Json | None = None,
) -> Json:
    with opened(source, cipher, counter) as (traces, circuit):
        if circuit is None:
            raise InputError("does not say which cipher it is of", fix=NAME_A_CIPHER)
        if len(traces) < _FEWEST_TRACES:
            cause = f"has {len(traces)} traces, and a correlation needs {_FEWEST_TRACES}"
            raise InputError(cause, fix="Capture more; if it is transposed, give --transpose.")
        origin = Origin.of(setting, source=source, cipher=cipher, counter=counter)
        leakage = Leakage.of(traces, window, threads, origin)
        search = Search(circuit, leakage, Plan(Choice(**choice), **plan))
        known: Json = facts(traces) | {
            "cipher": circuit.name,
            "mode": "gcm" if traces.metadata.get("mode") == "gcm" else None,
            "warnings": leakage.warnings(leakage.moments[1]),
        }
        if (named := built_in_name(str(traces.metadata.get("cipher")))) not in (None, circuit.name):
            cause = f"says that it is of {named}, not {circuit.name}"
            if not search.pairs:  # half of a longer key would pass for a whole one
                raise InputError(
                    cause, fix="Drop --cipher, or give both texts to check a key with."
                )
            known["warnings"].append(f"the file {cause}")
        found = search.run(lambda: publish({"result": known | _verdict(search, None)}))
        answer: Json = {"result": known | _verdict(search, found), "is_final": True}
        if found is None:
            answer["hand_over"] = _hand_over(search)
        publish(answer)
        if attempt := found.attempt if found else search.best:
            key = found.key if found else _stored_key(circuit, traces.arrays.get(KEY))
            answer["details"] = _plots(attempt.chain[0], key, found is not None)
        return answer


def _verdict(search: Search, found: Found | None) -> Json:
    circuit, attempt = search.circuit, found.attempt if found else search.best
    fields: Json = {"models_tried": len({id(each.scan) for each in search.attempts})}
    if attempt is None:
        return fields | {"status": "undecided", "reason": "no trace was left to attack"}
    if found or attempt.scores.shows_a_leak:
        key = circuit.key_bits(found.key) if found else None
        first = attempt.chain[0].scan
        fields["stages"] = [_stage(each, key) for each in attempt.chain]
        fields["chosen"] = {
            "round": "first" if first.layer.end == PLAINTEXT else "last",
            "model": first.model.name,
            "order": first.leakage.order,
            "shifts": first.leakage.shift_range(),
            "traces": attempt.scores.traces,
        }
    if found is None:
        return fields | _undecided(search, attempt)
    fields["key"] = circuit.format_key(found.key)
    if not found.pairs:
        reason = (
            f"every subkey stands out from noise (p < {SIGNIFICANCE:g}) and from its runner-up,"
            " but there is no plaintext/ciphertext pair to check the key with, nor that the cipher"
            f" is {circuit.name} and the texts are its blocks, byte for byte"
        )
        return fields | {"status": "likely", "reason": reason}
    checked = len(search.pairs)
    reason = f"it encrypts {found.pairs} of {checked} plaintexts to their ciphertexts"
    return fields | {"status": "recovered", "reason": reason, "rank": found.rank}


def _undecided(search: Search, attempt: Attempt) -> Json:
    fields: Json = {"status": "undecided", "keys_tried": sum(a.tried for a in search.attempts)}
    if not attempt.scores.shows_a_leak:
        return fields | {"reason": "no model stands out from noise in these traces"}
    scores = attempt.scores
    reason = f"{scores.convincing.sum()} of the {len(scores.best)} subkeys of round"
    reason += f" {attempt.scan.layer.targets[0].round} stand out"
    if search.is_contradicted:
        reason += ", but the next round shows other subkeys than they lead to: check --cipher,"
        return fields | {"reason": f"{reason} and whether the texts need an IV added"}
    if not search.pairs:
        reason += ", and there is no plaintext/ciphertext pair to try keys on"
    elif attempt.tried and scores.convincing.all():
        reason += ", but give no key that fits the ciphertexts: check --cipher and the texts"
    elif attempt.tried:
        reason += f", and none of the {attempt.tried:,} likeliest keys fits the ciphertexts"
    # Of a scan's two rankings, take the attacker's better: that is the safer error.
    siblings = [each for each in search.attempts if each.scan is attempt.scan]
    rank = min(each.ranking.median_rank(each.tried) for each in siblings)
    fields |= {"reason": reason, "work_left_log2": round(math.log2(rank), 1)}
    probable = fixed_bits(search.circuit, key_bits(search.circuit, _standing_out(attempt)))
    return fields | {"probable": probable if probable["bits"] else None}


def _standing_out(attempt: Attempt) -> list[int]:
    """The equations that the convincing subkeys give."""
    attempt = next(each for each in reversed(attempt.chain) if each.is_sure)
    scores, layer = attempt.scores, attempt.scan.layer
    guesses = {at: guess for at, guess in enumerate(scores.best) if scores.convincing[at]}
    return layer.equations_with(guesses)


def _hand_over(search: Search) -> Json | None:
    """Arguments for `hand_over.finish`, if few enough bits of the key are open."""
    circuit, best = search.circuit, search.best
    if best is None or not search.pairs or not best.scores.shows_a_leak:
        return None
    bits = key_bits(circuit, equations := _standing_out(best))
    # A key schedule gives more bits than were guessed, but no more information.
    known = min(len(bits), len(eliminate(equations, CONSTANTS)[0]))
    if not 0 < len(circuit.key_variables) - known <= MAX_HANDED_BITS:
        return None
    pairs = [[text.hex() for text in pair] for pair in search.pairs]
    return {"wires": known_wires(circuit, bits), "pairs": pairs}


def _stage(attempt: Attempt, key: dict[int, int] | None) -> Json:
    scan, scores = attempt.scan, attempt.scores
    guesses = scores.best if key is None else scan.layer.subkeys(key)
    subkeys = [
        {
            "guess": f"{guess:02x}",
            "rank": 1 + int((scores.log_likelihoods[at] > scores.log_likelihoods[at, guess]).sum()),
            "correlation": curves.number(scores.peaks.correlation[at, guess]),
            "samples": scan.leakage.samples_at(scores.peaks.point[at, guess]),
            "stands_out": bool(scores.convincing[at]) and guess == scores.best[at],
        }
        for at, guess in enumerate(guesses)
    ]
    return {"round": scan.layer.targets[0].round, "model": scan.model.name, "subkeys": subkeys}


def _stored_key(circuit: Circuit, stored: Rows | None) -> int | None:
    try:
        keys = set() if stored is None else set(map(bytes, stored[0:_KEYS_COMPARED]))
    except InputError:
        return None
    fits = len(keys) == 1 and 8 * len(key := keys.pop()) == len(circuit.wire(KEY))
    return int.from_bytes(key) if fits else None


def _plots(attempt: Attempt, key: int | None, is_found: bool) -> Json:
    """The verdict stands by now: a stored key reaches only the rank plot."""
    scan, layer = attempt.scan, attempt.scan.layer
    right = None if key is None else layer.subkeys(layer.circuit.key_bits(key))
    return {
        "model": scan.model.name,
        "order": scan.leakage.order,
        "aligned": scan.leakage.shifts is not None,
        "traces": curves.first_traces(scan.leakage),
        "correlations": curves.correlations(
            scan, right if right and is_found else attempt.scores.best
        ),
        "ranks": right and curves.ranks(scan, right, attempt.scores.shared),
    }
