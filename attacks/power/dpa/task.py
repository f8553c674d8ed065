"""The worker's side of `dpa`: a search, its verdict, and the plots."""

import math

from sidelock.attacks.power import curves
from sidelock.attacks.power.dpa import ambiguity as twins
from sidelock.attacks.power.dpa.attempts import Attempt, Found, plausible
from sidelock.attacks.power.dpa.scores import SIGNIFICANCE
from sidelock.attacks.power.dpa.search import Plan, Search
from sidelock.attacks.power.dpa.stored_keys import StoredKeys
from sidelock.attacks.power.models.hypotheses import Choice
from sidelock.attacks.power.models.layers import CONSTANTS, key_bits
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.source import NAME_A_CIPHER, facts, opened
from sidelock.attacks.power.spread import Origin
from sidelock.attacks.recovery.verdict.wording import fixed_bits
from sidelock.cnf_gen.ciphers import built_in_name
from sidelock.cnf_gen.circuit import PLAINTEXT
from sidelock.cnf_gen.evidence.known import known_wires
from sidelock.cnf_gen.gf2 import eliminate
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import publish
from sidelock.harness.records import Json

MAX_HANDED_BITS = 40
_FEWEST_TRACES = 8
_REFUTED = 0.99  # of a ranking's likelihood: if so much has been tried in vain, it is wrong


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
            raise InputError(cause, fix="Capture more; if it is transposed, give `transpose`.")
        origin = Origin.of(setting, source=source, cipher=cipher, counter=counter)
        leakage = Leakage.of(traces, window, threads, origin)
        search = Search(circuit, leakage, Plan(Choice(**choice), **plan))
        known: Json = facts(traces) | {
            "cipher": circuit.name,
            "mode": "gcm" if traces.metadata.get("mode") == "gcm" else None,
            "warnings": leakage.warnings(leakage.moments[1], leakage.ungrouped.counts[0]),
        }
        if (named := built_in_name(str(traces.metadata.get("cipher")))) not in (None, circuit.name):
            cause = f"says that it is of {named}, not {circuit.name}"
            if not search.pairs:  # half of a longer key would pass for a whole one
                raise InputError(
                    cause, fix="Drop `cipher`, or give both texts to check a key with."
                )
            known["warnings"].append(f"the file {cause}")
        stored = StoredKeys.of(traces, circuit)
        known["warnings"] += filter(None, [stored.variety])
        found = search.run(lambda: publish({"result": known | _verdict(search, None, stored)}))
        result = known | _verdict(search, found, stored)
        if found and "key" in result:
            result["warnings"] += _warnings(found, stored)
        answer: Json = {"result": result, "is_final": True}
        if found is None:
            answer["hand_over"] = _hand_over(search)
        publish(answer)
        if attempt := found.attempt if found else search.best:
            key = found.key if found and "key" in result else stored.key
            answer["details"] = _plots(attempt.chain[0], key, "key" in result)
        return answer


def _warnings(found: Found, stored: StoredKeys) -> list[str]:
    warnings = []
    if layout := found.attempt.layout:
        warnings.append(f"the texts fit the cipher only {layout.name}")
    if not stored.variety and not stored.allow(found.key):
        warnings.append(_mismatch(found, stored))
    return warnings


def _mismatch(found: Found, stored: StoredKeys) -> str:
    if order := stored.order_of(found.key):
        return f"the file stores this key {order}"
    return "the file stores another key"


def _verdict(search: Search, found: Found | None, stored: StoredKeys) -> Json:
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
            "cleaned": first.leakage.cleaning is not None,
            "texts": attempt.layout and attempt.layout.name,
            "traces": attempt.scores.traces,
        }
    if found and found.pairs:
        reason = f"it encrypts {found.pairs} of {len(search.pairs)} plaintexts to their ciphertexts"
        fields |= {"key": circuit.format_key(found.key), "rank": found.rank}
        return fields | {"status": "recovered", "reason": reason}
    if found and stored.allow(found.key):
        fields["key"] = circuit.format_key(found.key)
        return fields | {"status": "likely", "reason": _why_likely(search, found)}
    fields |= {"status": "undecided", "keys_tried": sum(each.tried for each in search.attempts)}
    fields |= _withheld(search, found, stored) if found else _undecided(search, attempt, stored)
    if stored.variety:
        fields["reason"] = f"{stored.variety}, and the attack needs one; {fields['reason']}"
    return fields


def _why_likely(search: Search, found: Found) -> str:
    reason = f"every subkey stands out from noise (p < {SIGNIFICANCE:g}) and from its runner-up"
    unchecked = "there is no plaintext/ciphertext pair to check the key with"
    if found.next_round:
        return f"{reason}, and the next round confirms them, but {unchecked}"
    return (
        f"{reason}, but {unchecked}, and the next round does not show in the traces to confirm"
        f" that the cipher is {search.circuit.name} and the texts are its blocks"
    )


def _withheld(search: Search, found: Found, stored: StoredKeys) -> Json:
    """Of a key that would be likely, but for what the file stores."""
    reason = "every subkey of one key stands out"
    if not stored.variety:
        reason += f", but {_mismatch(found, stored)}: check --cipher, and the texts' byte order"
    return {"reason": reason, "candidates": [search.circuit.format_key(found.key)]}


def _tied(search: Search) -> Json:
    rivals = search.rivals
    reason = f"{len(rivals)} keys fit the traces equally well"
    if names := [each.attempt.layout.name for each in rivals if each.attempt.layout]:
        stored = ["as stored"] * (len(names) < len(rivals))
        reason += f", for the texts {' or '.join(dict.fromkeys(stored + names))}"
    reason += ": give both texts, or traces that reach the next round"
    keys = [search.circuit.format_key(each.key) for each in rivals]
    return {"reason": reason, "candidates": keys}


def _undecided(search: Search, attempt: Attempt, stored: StoredKeys) -> Json:
    if not attempt.scores.shows_a_leak:
        return {"reason": "no model stands out from noise in these traces"}
    if len(search.rivals) > 1:
        return _tied(search)
    scores = attempt.scores
    reason = f"{scores.convincing.sum()} of the {len(scores.best)} subkeys of round"
    reason += f" {attempt.scan.layer.targets[0].round} stand out"
    if search.is_contradicted:
        reason += ", but the next round shows other subkeys than they lead to: check --cipher,"
        return {"reason": f"{reason} and whether the texts need an IV added"}
    if not search.pairs:
        reason += ", and there is no plaintext/ciphertext pair to try keys on"
    elif attempt.ranking.chance_within(attempt.tried) > _REFUTED:
        reason += ", but give no key that fits the ciphertexts: check --cipher and the texts"
        return {"reason": reason}
    elif attempt.tried:
        reason += f", and none of the {attempt.tried:,} likeliest keys fits the ciphertexts"
    # Of a scan's two rankings, take the attacker's better: that is the safer error.
    siblings = [each for each in search.attempts if each.scan is attempt.scan]
    rank = min(each.ranking.median_rank(each.tried) for each in siblings)
    fields: Json = {"reason": reason, "work_left_log2": round(math.log2(rank), 1)}
    probable = fixed_bits(search.circuit, key_bits(search.circuit, _standing_out(attempt)))
    if not probable["bits"]:
        return fields
    if not stored.allow(int(probable["value"], 16), int(probable["mask"], 16)):
        contradiction = "" if stored.variety else "; the stored key contradicts those that do"
        return {"reason": reason + contradiction}
    root = attempt.chain[0]
    alike = [a for a in search.attempts if a.layout != root.layout and a.fits_as_well_as(root)]
    if others := [a.layout.name for a in plausible([root, *alike]) if a.layout and a is not root]:
        return fields | {"reason": f"{reason}; the texts fit as well {others[0]}"}
    return fields | {"probable": probable}


def _standing_out(attempt: Attempt) -> list[int]:
    """The equations that the convincing subkeys give.

    Where a tie in a layer was broken by trial, only a later layer's subkeys vouch for it.
    """
    for each in reversed(attempt.chain):
        scan, scores = each.scan, each.scores
        stands = scores.convincing & twins.distinct(scan, scores.best)
        if each.is_sure and not scores.was_tied and stands.any():
            guesses = {at: guess for at, guess in enumerate(scores.best) if stands[at]}
            return scan.layer.equations_with(guesses)
    return []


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
    pairs = [[text.hex() for text in pair] for pair in search.pairs_for(best)]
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


def _plots(attempt: Attempt, key: int | None, is_found: bool) -> Json:
    """The verdict stands by now: a stored key gives only the rank plot."""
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
