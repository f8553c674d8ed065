"""Ever wider beams, each ending in a shortlist of checked keys."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from sidelock.attacks.recovery.methods.likelihood.beam import Beam
from sidelock.attacks.recovery.methods.likelihood.clues import Clues, gather_clues
from sidelock.attacks.recovery.methods.likelihood.hints import hints
from sidelock.attacks.recovery.methods.likelihood.plan import JoinPlan
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.fit import Raised
from sidelock.attacks.recovery.verdict.shortlist import Shortlist, one_stage
from sidelock.cnf_gen.circuit.graph import Graph, graph_of

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

_WIDTH_BITS = range(14, 35, 2)  # from milliseconds to hours
_COUNTED_BITS = 20  # a list of 2^20 keys takes about 100 MB
_FIRST_OBSERVATIONS = 256  # enough for most leaks; four times as many come in at each turn
_FIRST_WASTE_LOG2, _WASTE_A_TURN_LOG2 = 12, 4  # the first beam already allows odds above 1,000
_FIRST_CHECKED, _MOST_CHECKED = 16, 1 << 16  # keys; a check costs as much as many beam steps
_LISTED_KEYS = 8  # as many as a verdict shows
_NEGLIGIBLE = 2.0**-30  # of the best key's likelihood: far below any threshold of the judge's

_gathered: "WeakKeyDictionary[Search, tuple[object, Clues]]" = WeakKeyDictionary()
"""The latest clues of a search, which its beams share."""


def _clues(search: "Search", limit: int) -> Clues:
    kind = (limit, *search.meter.raised.items())
    if search not in _gathered or _gathered[search][0] != kind:
        _gathered[search] = kind, gather_clues(search.evidence, limit, search.meter.raised)
    return _gathered[search][1]


def widening_beams(
    search: "Search", known: Mapping[int, int], choice: int, with_hints: bool
) -> Iterator[Shortlist]:
    """More observations come in if the first leave the key open."""
    graph, meter = graph_of(search.evidence.circuit), search.meter
    limit, planned = _FIRST_OBSERVATIONS, None
    for turn, width_bits in enumerate(_WIDTH_BITS):
        raised = meter.raised
        if planned is not (clues := _clues(search, limit)):
            planned = clues
            if with_hints and (clues := _hinted(graph, clues, known)) is planned:
                return
            plan = JoinPlan(graph, clues, known, choice)
        keeps_all = plan.hard_information >= plan.free_bits or not meter.noisy_bits
        search.may_prove |= keeps_all
        waste = 2.0 ** -(_FIRST_WASTE_LOG2 + _WASTE_A_TURN_LOG2 * turn)
        beam = Beam(
            plan, 1 << width_bits, 0.0 if keeps_all and not with_hints else waste, search.effort
        )
        if beam.hunch:
            search.hunches[len(known), choice, with_hints] = {**known, **beam.hunch}
        shortlist = _checked(search, plan, beam, _FIRST_CHECKED << 2 * turn, raised)
        yield shortlist.unproved() if with_hints or known != search.deduced else shortlist
        is_counted = shortlist.count is not None and meter.raised == raised
        if limit < len(search.evidence.observations):
            limit *= 4
        elif is_counted or (
            width_bits >= _COUNTED_BITS and _are_countless(search, plan, shortlist)
        ):
            return


def _are_countless(search: "Search", plan: JoinPlan, shortlist: Shortlist) -> bool:
    """Whether so many keys fit alike that a wider beam would only fill memory with them."""
    is_weak = plan.free_bits - plan.hard_information > _COUNTED_BITS
    return is_weak and len(shortlist.keys) > 1 and not search.meter.noisy_bits


def _hinted(graph: Graph, clues: Clues, known: Mapping[int, int]) -> Clues:
    schedule, *groups = clues.groups
    found = [hint for group in groups for hint in hints(graph, group, known)]
    schedule = replace(schedule, clues=schedule.clues + found)
    return replace(clues, groups=[schedule, *groups]) if found else clues


def _checked(search: "Search", plan: JoinPlan, beam: Beam, most: int, raised: Raised) -> Shortlist:
    """The beam's best keys, less those that the rest of the evidence rules out."""
    keys, shares, rest = beam.best(min(most, _MOST_CHECKED))
    kept: list[tuple[Key, float]] = []
    looked = 0
    for key, share in zip(keys, shares, strict=True):
        is_enough = len(kept) >= _LISTED_KEYS or (kept and share < _NEGLIGIBLE * kept[0][1])
        if is_enough and (plan.is_whole or not beam.is_complete or len(shares) < beam.count):
            break
        search.effort.check()
        looked += 1
        if search.checker.objection(key):
            assert not plan.is_whole, "a key passed every comparison, and fails the check"
        else:
            kept.append((key, share))
    others = rest + sum(shares[looked:])
    is_counted = beam.is_complete and (plan.is_whole or looked == beam.count)
    cut_share = min(1.0, beam.cut_share * 2.0 ** min(plan.spare_bits, 999))
    fixed = {}
    if beam.is_complete and kept:
        settled = plan.start.given(beam.agreed_bits()).known
        fixed = {variable: bit for variable, bit in kept[0][0].items() if settled[variable]}
    known = sum(plan.start.known[variable] for variable in plan.graph.circuit.key_variables)
    return Shortlist(
        keys=[key for key, _ in kept],
        unlisted=others / kept[0][1] if kept and kept[0][1] else math.inf,
        raised=raised,
        cut_share=cut_share if kept or looked == beam.count else 1.0,
        count=beam.count - looked + len(kept) if is_counted else None,
        fixed=fixed,
        is_last=is_counted and plan.is_whole,
        tried=beam.tried + looked,
        stages=one_stage("likelihoods" if search.meter.noisy_bits else "filtering", known),
    )
