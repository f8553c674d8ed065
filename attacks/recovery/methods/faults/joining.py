"""Letting the other methods finish a key from leaks, given the subkeys that the faults settle."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods import EASY
from sidelock.attacks.recovery.methods.depth_first import FORECAST_SECONDS
from sidelock.attacks.recovery.methods.faults.campaign import distinct_faults
from sidelock.attacks.recovery.methods.faults.course import Course
from sidelock.attacks.recovery.methods.faults.explaining import extension
from sidelock.attacks.recovery.methods.faults.layer import Choice, Layer
from sidelock.attacks.recovery.methods.faults.subkeys import likeliest
from sidelock.attacks.recovery.methods.faults.trying import in_pieces
from sidelock.attacks.recovery.planning.knowledge import open_bits
from sidelock.attacks.recovery.verdict.shortlist import FaultSupport, Shortlist
from sidelock.attacks.recovery.verdict.support import Doubt, doubt_on
from sidelock.attacks.recovery.verdict.uniqueness import CHANCE_LIMIT_LOG2, pair_bits

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

_SETTLED = (0.999, 0.7)  # the chance of a subkey that is supposed: first few and safe, then more
_TRIES = 32  # more than the sets of bits that one run supposes


def joined_with_leaks(
    root: Branch, search: "Search", path: Sequence[Choice], layer: Layer, seconds: float
) -> Iterator[Shortlist | None]:
    """`path` leads to the layer. The last try supposes nothing of that one."""
    tries: dict[frozenset[tuple[int, int]], tuple[list[Choice], float]] = {}
    for ranking in layer.rankings():
        for least in _SETTLED:
            if parts := [part for part in ranking.parts if part.chances[0] >= least]:
                best = likeliest(parts, 1)
                choice = Choice(layer, best.boxes, ranking.method)
                variables = layer.translation(best.boxes).variables
                keys = extension(layer.front.course, layer.key, variables)
                supposed = keys.by(next(in_pieces(choice, best.subkeys))[0])
                tries.setdefault(frozenset(supposed.items()), ([*path, choice], best.doubt))
    tries.setdefault(frozenset(layer.key.items()), (list(path), 0.0))
    for bits, (choices, doubt) in tries.items():
        yield _finished(root, search, layer.front.course, dict(bits), choices, doubt, seconds)


def _finished(
    root: Branch,
    search: "Search",
    course: Course,
    supposed: Mapping[int, int],
    path: list[Choice],
    doubt: float,
    seconds: float,
) -> Shortlist | None:
    from sidelock.attacks.recovery.planning.planner import estimate
    from sidelock.attacks.recovery.planning.portfolio import shortlists

    own = search.again(assumed=supposed)
    if own.root and own.evidence.is_plain:
        hardness = estimate(own.root.knowledge).hardness
        if hardness <= EASY:
            seconds = max(seconds, FORECAST_SECONDS)
        elif hardness == math.inf and seconds < FORECAST_SECONDS:
            return None  # the solver would overrun so short a turn many times
    # Bits that were deduced with the help of the input would fit the pair by construction.
    apart = search.again(assumed=supposed, without=course.input_name).root
    tried = _TRIES * 2.0 ** open_bits(apart.knowledge.schedule) if apart else math.inf
    is_confirmed = math.log2(tried) - pair_bits(search.evidence) < CHANCE_LIMIT_LOG2
    own.effort, found = search.effort.limited_to(seconds), None
    for shortlist in shortlists(own):
        found = shortlist if shortlist.keys else found
        if shortlist.count is not None or len(shortlist.keys) > (0 if is_confirmed else 1):
            break
    if not found or not path:
        # Counting the keys is for the exhaustive search, once the faults have had their turns.
        return found if found and len(found.keys) == 1 else None
    key, more = found.keys[0], Doubt(1.0)
    if found.count == 1 and not is_confirmed:
        faults = distinct_faults(search.evidence, course)
        more = doubt_on(extension(course, key, ()).whole, path, faults, root, search, "subkeys")
    doubt += more.chance + sum(1 - choice.share for choice in path)
    stages = [*(choice.layer.stage(choice.method) for choice in path), *found.stages]
    support = FaultSupport(key, tried, doubt, more.is_disputed)
    return Shortlist(keys=[key], stages=stages, support=support)
