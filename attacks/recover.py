"""Key recovery: from evidence to a verdict."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace

from sidelock.attacks.census import take_census
from sidelock.attacks.check import Key
from sidelock.attacks.conflict import explanations
from sidelock.attacks.effort import Effort, OutOfEffortError
from sidelock.attacks.search import Search
from sidelock.attacks.uniqueness import CHANCE_LIMIT_LOG2, has_close_rival, rival_chance_log2
from sidelock.attacks.verdict import Verdict
from sidelock.cnf_gen.circuit import KEY, Circuit, to_hex
from sidelock.cnf_gen.evidence import Evidence
from sidelock.harness.jobs import Json

_COUNTING_SECONDS = 5.0
_LISTED_KEYS = 1 << 16
_SHOWN_KEYS = 8


def recover_key(
    evidence: Evidence,
    solver: str,
    seed: int,
    so_far: Callable[[Verdict], None],
    explain: bool = True,
) -> Verdict:
    """Run until decided. `so_far` is given each verdict that would stand if it were cut short.

    Without `explain`, ambiguous and inconsistent verdicts come without their details.
    """
    circuit = evidence.circuit
    found: list[Key] = []

    def verdict(**fields: object) -> Verdict:
        stages = [asdict(stage) for stage in search.stages]
        return Verdict(stages=stages, **fields)  # type: ignore[arg-type]

    def undecided() -> None:
        reason = "one key fits, but no second has been ruled out" if found else "no key was found"
        keys = [_format(circuit, key) for key in found]
        so_far(
            verdict(
                status="undecided",
                reason=reason,
                candidates=keys,
                fixed=_fixed(circuit, search.forced),
            )
        )

    search = Search(evidence, Effort(solver), seed, undecided)
    keys = search.keys()
    if (first := next(keys, None)) is None:
        answer = verdict(
            status="inconsistent", reason="no key fits the evidence", conflict=search.used
        )
        so_far(answer)
        for conflict, suspects in (
            explanations(evidence, search.used, Effort(solver), seed) if explain else ()
        ):
            so_far(answer := replace(answer, conflict=conflict, suspects=suspects))
        return answer
    found.append(first)
    stages = [asdict(stage) for stage in search.stages]
    recovered = Verdict(status="recovered", reason="", key=_format(circuit, first), stages=stages)
    checked = "it reproduces every observation in simulation"
    is_deduced = search.root is not None and search.root.situation.is_complete
    chance = rival_chance_log2(evidence)
    if (
        chance < CHANCE_LIMIT_LOG2
        and not is_deduced
        and not has_close_rival(evidence, search.sample.batches, first)
    ):
        odds = f"the chance that another fits the plaintext/ciphertext pairs is below 2^{math.floor(chance) + 1}"
        return replace(recovered, reason=f"{checked}, and {odds}", uniqueness="chance")
    undecided()
    if (second := next(keys, None)) is None:
        reason = f"{checked}, and every other key was ruled out"
        return replace(recovered, reason=reason, uniqueness="exhaustion")
    found.append(second)
    for answer in _count(evidence, search, keys, found):
        so_far(answer := replace(answer, stages=stages))
        if not explain:
            break
    return answer


def _count(
    evidence: Evidence, search: Search, keys: Iterator[Key], found: list[Key]
) -> Iterator[Verdict]:
    """Ever sharper verdicts on evidence that several keys fit."""
    circuit = evidence.circuit

    def ambiguous(count: int, is_exact: bool, fixed: Mapping[int, int], note: str = "") -> Verdict:
        shown = f"{count:,}" if count < 1 << 20 else f"2^{math.floor(10 * math.log2(count)) / 10:g}"
        return Verdict(
            status="ambiguous",
            reason=f"{'' if is_exact else 'at least '}{shown} keys fit the evidence{note}",
            candidates=[_format(circuit, key) for key in found[:_SHOWN_KEYS]],
            keys_left=count,
            keys_left_exact=is_exact,
            fixed=_fixed(circuit, fixed),
        )

    yield ambiguous(len(found), False, search.forced)
    census = take_census(evidence, search, found[0], search.effort.limited_to(_COUNTING_SECONDS))
    if census.is_exact:
        assert census.keys >= len(found), "the census missed a key that fits"
        yield ambiguous(census.keys, True, census.fixed)
        return
    fixed = search.forced | census.fixed
    note = f", and about 2^{census.expected_log2:.0f} are expected to"
    note = note if census.expected_log2 > math.log2(max(census.keys, _LISTED_KEYS)) else ""
    yield ambiguous(max(census.keys, len(found)), False, fixed, note)
    if note:
        return
    search.effort = search.effort.limited_to(_COUNTING_SECONDS)
    try:
        while len(found) < _LISTED_KEYS:
            if (key := next(keys, None)) is None:
                common = {v: bit for v, bit in found[0].items() if all(k[v] == bit for k in found)}
                yield ambiguous(len(found), True, common)
                return
            found.append(key)
    except OutOfEffortError:
        pass
    yield ambiguous(max(census.keys, len(found)), False, fixed)


def _key_wire(circuit: Circuit, bits: Mapping[int, int]) -> int:
    return int("".join("01"[bits.get(x >> 1, 0) if x > 1 else 0] for x in circuit.wires[KEY]), 2)


def _format(circuit: Circuit, key: Key) -> str:
    return circuit.format_key(_key_wire(circuit, key))


def _fixed(circuit: Circuit, bits: Mapping[int, int]) -> Json:
    width, mask = len(circuit.wires[KEY]), _key_wire(circuit, dict.fromkeys(bits, 1))
    return {
        "value": to_hex(_key_wire(circuit, bits), width),
        "mask": to_hex(mask, width),
        "bits": mask.bit_count(),
        "of": len(circuit.key_variables),
    }
