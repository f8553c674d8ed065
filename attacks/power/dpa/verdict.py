"""What an attack has earned: a key, some candidates, probable bits, or only a reason."""

from dataclasses import replace

import numpy as np

from sidelock.attacks.power.curves import number
from sidelock.attacks.power.dpa import ambiguity
from sidelock.attacks.power.dpa.attempts import Attempt, Found, plausible
from sidelock.attacks.power.dpa.scores import SIGNIFICANCE
from sidelock.attacks.power.dpa.search import DpaSearch
from sidelock.attacks.power.dpa.stored_keys import StoredKeys
from sidelock.attacks.power.models.layers import key_bits
from sidelock.attacks.power.results import AttackedRound, ChosenModel, DpaFindings, SubkeyPeak
from sidelock.attacks.recovery.verdict.wording import fixed_bits
from sidelock.cnf_gen.circuit import PLAINTEXT

_REFUTED = 0.99  # of a ranking's likelihood: if so much has been tried in vain, it is wrong


def judged(
    known: DpaFindings, search: DpaSearch, found: Found | None, stored: StoredKeys
) -> DpaFindings:
    circuit, attempt = search.circuit, found.attempt if found else search.best
    known = replace(known, models_tried=len({id(each.scan) for each in search.attempts}))
    if attempt is None:
        return replace(known, reason="no trace was left to attack")
    if found or attempt.scores.shows_a_leak:
        key = circuit.key_bits(found.key) if found else None
        stages = [_stage(each, key) for each in attempt.chain]
        known = replace(known, stages=stages, chosen=_chosen(attempt))
    if found and (found.pairs or stored.allow(found.key)):
        warnings = known.warnings + _warnings(found, stored)
        known = replace(known, key=circuit.format_key(found.key), warnings=warnings)
        if not found.pairs:
            return _likely(known, search, found, stored)
        reason = f"it encrypts {found.pairs} of {len(search.pairs)} plaintexts to their ciphertexts"
        return replace(known, status="recovered", reason=reason, rank=found.rank)
    known = replace(known, keys_tried=sum(each.tried for each in search.attempts))
    if found:
        known = _withheld(known, search, found, stored)
    else:
        known = _undecided(known, search, attempt, stored)
        warnings = known.warnings + _left_out_of_the_second_order(search)
        known = replace(known, warnings=warnings, best_guess=_best_guess(search, attempt))
    if stored.variety:
        return replace(known, reason=f"{stored.variety}, and the attack needs one; {known.reason}")
    return known


def _best_guess(search: DpaSearch, attempt: Attempt) -> str | None:
    """What plain CPA would print: each subkey's best guess, whether or not it stands out."""
    if not attempt.scores.shows_a_leak:
        plain = (a for a in search.attempts if not (a.scores.shared or a.layout or a.before))
        attempt = next(plain, attempt)
    scan, circuit = attempt.scan, search.circuit
    if attempt.space.free or len(scan.model.targets) < len(scan.layer.targets):
        return None
    bits = attempt.space.key(np.array(attempt.scores.best, np.uint8))
    return circuit.format_key(circuit.key_from(bits))


def _left_out_of_the_second_order(search: DpaSearch) -> list[str]:
    roots = (each.scan.leakage for each in search.attempts if each.before is None)
    if not (searched := [each.points_searched for each in roots if each.order == 2]):
        if (best := search.best) and best.chain[0].scores.convincing.all():
            return []
        return ["the second order was not tried, so a masked device would show nothing"]
    if min(searched) >= (possible := search.preparations.pairs_possible):
        return []
    fix = "two windows, with --window and --pair-with"
    return [
        f"the second order searched {min(max(searched), possible):,} of the {possible:,} pairs of"
        f" samples with its likeliest model, and as few as {min(searched):,} with others: give"
        f" {fix if search.plan.order else '--order 2, or ' + fix}"
    ]


def _warnings(found: Found, stored: StoredKeys) -> list[str]:
    warnings = []
    if found.attempt.is_exchanged:
        warnings.append("the texts fit only a decryption, whose input is the ciphertext")
    if layout := found.attempt.layout:
        warnings.append(f"the texts fit the cipher only {layout.name}")
    if not stored.variety and not stored.allow(found.key):
        warnings.append(_mismatch(found, stored))
    return warnings


def _mismatch(found: Found, stored: StoredKeys) -> str:
    if order := stored.order_of(found.key):
        return f"the file stores this key {order}"
    return "the file stores another key"


def _likely(known: DpaFindings, search: DpaSearch, found: Found, stored: StoredKeys) -> DpaFindings:
    known = replace(known, status="likely")
    reason = f"every subkey stands out from noise (p < {SIGNIFICANCE:g}) and from its runner-up"
    unchecked = "there is no plaintext/ciphertext pair to check the key with"
    if found.next_round:
        return replace(known, reason=f"{reason}, and the next round confirms them, but {unchecked}")
    reason += (
        f", but {unchecked}, and the next round does not show in the traces to confirm"
        f" that the cipher is {search.circuit.name} and the texts are its blocks"
    )
    if twins := {} if stored.agree_with(found.key) else _twins(search, found):
        reason += (
            ". The key holds only if the texts are in the cipher's byte order: texts stored"
            f" {' or '.join(twins.values())} can give these very traces, and the key would then be"
            " among the candidates"
        )
    return replace(known, reason=reason, candidates=list(map(search.circuit.format_key, twins)))


def _twins(search: DpaSearch, found: Found) -> dict[int, str]:
    """Other keys, each with its layout, that no leak of this round could tell from the one found.

    A loop that counts down over reversed texts leaks just as a plain one does over plain texts.
    """
    own = found.attempt
    return {
        each.key: layout.name
        for each in ([] if own.mixes_in_order else search.candidates)
        if (layout := each.attempt.layout) and each.key != found.key
        if each.attempt.leaks_as_a_loop or not own.leaks_as_a_loop
    }


def _withheld(
    known: DpaFindings, search: DpaSearch, found: Found, stored: StoredKeys
) -> DpaFindings:
    """Of a key that would be likely, but for what the file stores."""
    reason = "every subkey of one key stands out"
    if not stored.variety:
        reason += f", but {_mismatch(found, stored)}: check --cipher, and the texts' byte order"
    return replace(known, reason=reason, candidates=[search.circuit.format_key(found.key)])


def _tied(known: DpaFindings, search: DpaSearch) -> DpaFindings:
    rivals = search.rivals()
    reason = f"{len(rivals)} keys fit the traces equally well"
    if any(each.attempt.layout for each in rivals):
        names = (layout.name if (layout := e.attempt.layout) else "as stored" for e in rivals)
        reason += f", for the texts {' or '.join(dict.fromkeys(names))}"
    if search.settled(is_vouched_for=True) and not any(e.attempt.leaks_in_order for e in rivals):
        reason = (
            "every subkey stands out, and the first candidate is the key if the texts are in the"
            " cipher's byte order; but the bytes leak at once, or in no order that would show this"
        )
    reason += ": give both texts, or traces that reach the next round"
    keys = [search.circuit.format_key(each.key) for each in rivals]
    return replace(known, reason=reason, candidates=keys)


def _undecided(
    known: DpaFindings, search: DpaSearch, attempt: Attempt, stored: StoredKeys
) -> DpaFindings:
    if not attempt.scores.shows_a_leak:
        return replace(known, reason="no model stands out from noise in these traces")
    if len(search.rivals()) > 1:
        return _tied(known, search)
    scores = attempt.scores
    reason = f"{scores.convincing.sum()} of the {len(scores.best)} subkeys of round"
    reason += f" {attempt.scan.layer.targets[0].round} stand out"
    if search.is_contradicted:
        reason += ", but the next round shows other subkeys than they lead to: check --cipher,"
        return replace(known, reason=f"{reason} and whether the texts need an IV added")
    if search.choice.byte is not None:
        byte = search.choice.byte
        how = "stands out" if scores.convincing[byte] else "does not stand out"
        guess = scores.best[byte] ^ attempt.scan.layer.places[byte].offset
        reason = f"subkey {byte}, the only one attacked, {how} as {guess:02x}"
    elif not search.pairs:
        reason += ", and there is no plaintext/ciphertext pair to try keys on"
    elif attempt.calibrated.chance_within(attempt.tried) > _REFUTED:
        reason += ", but give no key that fits the ciphertexts: check --cipher and the texts"
        return replace(known, reason=reason)
    elif attempt.tried:
        reason += f", and none of the {attempt.tried:,} likeliest keys fits the ciphertexts"
    return _with_probable_bits(replace(known, reason=reason), search, attempt, stored)


def _with_probable_bits(
    known: DpaFindings, search: DpaSearch, attempt: Attempt, stored: StoredKeys
) -> DpaFindings:
    probable = fixed_bits(search.circuit, key_bits(search.circuit, standing_out(attempt)))
    value, mask = int(probable["value"], 16), int(probable["mask"], 16)
    if probable["bits"] and not stored.allow(value, mask):
        contradiction = "" if stored.variety else "; the stored key contradicts those that do"
        return replace(known, reason=known.reason + contradiction)
    work = attempt.calibrated.work_left(attempt.tried)
    known = replace(known, work_left_log2=work.median, work_left_range_log2=[work.low, work.high])
    if not probable["bits"]:
        return known
    root = attempt.chain[0]
    alike = [a for a in search.attempts if a.layout != root.layout and a.fits_as_well_as(root)]
    alike = [each for each in alike if each.is_exchanged == root.is_exchanged]
    kept = plausible([root, *alike], stored.agree_with(value, mask))
    if others := [each.layout.name for each in kept if each.layout and each is not root]:
        return replace(known, reason=f"{known.reason}; the texts fit as well {others[0]}")
    if root not in kept or (root.layout and any(each.layout is None for each in kept)):
        return replace(known, reason=f"{known.reason}; the texts fit as well as they are stored")
    return replace(known, probable=probable)


def standing_out(attempt: Attempt) -> list[int]:
    """The equations that the convincing subkeys give.

    Where a tie in a layer was broken by trial, only a later layer's subkeys vouch for it.
    """
    for each in reversed(attempt.chain):
        scan, scores = each.scan, each.scores
        stands = scores.convincing & ambiguity.distinct(scan, scores.best)
        if each.is_sure and not scores.was_tied and stands.any():
            guesses = {at: guess for at, guess in enumerate(scores.best) if stands[at]}
            return scan.layer.equations_with(guesses)
    return []


def _chosen(attempt: Attempt) -> ChosenModel:
    first = attempt.chain[0].scan
    return {
        "round": "first" if (first.layer.end == PLAINTEXT) != attempt.is_exchanged else "last",
        "model": first.model.name,
        "order": first.leakage.order,
        "shifts": first.leakage.shift_range(),
        "cleaned": first.leakage.cleaning is not None,
        "warped": first.leakage.warper is not None,
        "filter": first.leakage.fir.name if first.leakage.fir else None,
        "decryption": attempt.is_exchanged,
        "texts": attempt.layout.name if attempt.layout else None,
        "traces": attempt.scores.traces,
    }


def _stage(attempt: Attempt, key: dict[int, int] | None) -> AttackedRound:
    scan, scores = attempt.scan, attempt.scores
    guesses = scores.best if key is None else scan.layer.subkeys(key)
    subkeys: list[SubkeyPeak] = [
        {
            "guess": f"{guess ^ scan.layer.places[at].offset:02x}",
            "rank": 1 + int((scores.log_likelihoods[at] > scores.log_likelihoods[at, guess]).sum()),
            "correlation": number(scores.peaks.correlation[at, guess]),
            "samples": scan.leakage.samples_at(scores.peaks.point[at, guess]),
            "stands_out": bool(scores.convincing[at]) and guess == scores.best[at],
        }
        for at, guess in enumerate(guesses)
    ]
    return {"round": scan.layer.targets[0].round, "model": scan.model.name, "subkeys": subkeys}
