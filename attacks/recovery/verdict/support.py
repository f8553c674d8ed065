"""The doubt on a key that faults speak for, and that no plaintext confirms.

The rankings' own chances are approximate, so the key is held to the faults again, exactly. It must
explain them better than its neighbours and than any key would explain junk. The faults that it
leaves over must show no sign of a second key, or of another key schedule.
"""

import math
import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods.faults.campaign import Fault, numbers, view_of
from sidelock.attacks.recovery.methods.faults.course import WORD
from sidelock.attacks.recovery.methods.faults.explaining import Odds, best_rows, extension, sites_of
from sidelock.attacks.recovery.methods.faults.front import front_of, summed
from sidelock.attacks.recovery.methods.faults.layer import Choice, Layer
from sidelock.attacks.recovery.methods.faults.trying import Trial, distinct_keys
from sidelock.attacks.recovery.methods.faults.votes import by_votes
from sidelock.cnf_gen.circuit.graph import components

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

SURE = 1e-3  # with more doubt than this, a key is not even likely
_VOTERS = 256  # against a key: a handful would do, if they were known to be good
_OUTVOTED = 0.995  # the chance of another subkey: two faults that agree on one just reach it
_UNCHANGED_BITS = 12  # of whole boxes' inputs, which few random outputs have
_TESTING_SHARE = 0.75  # of a box's output bits test a key: a wrong subkey of DES passes 1 time in 8

Rivals = Literal["any", "fitting", "subkeys"]
"""The neighbours that count: all; those that fit the rest of the evidence; or, where leaks give the
rest of the key from the chosen subkeys, all that differ in one of those."""


class Doubt(NamedTuple):
    chance: float
    is_disputed: bool = False
    """Whether some faults speak for key bits that it does not have."""


def doubt_on(
    key: Mapping[int, int],
    path: Sequence[Choice],
    faults: Sequence[Fault],
    root: Branch,
    search: "Search",
    rivals: Rivals,
) -> Doubt:
    """The most promising faults come first."""
    first, course = path[0].layer, path[0].layer.front.course
    chosen = [choice.layer.translation(choice.boxes) for choice in path]
    given = [variable for each in chosen for variable in each.variables]
    for segment in course.graph.segments:
        given += root.knowledge.basis(segment, given)
    keys, own = extension(course, root.key, given), np.array([key[v] for v in given], np.uint8)
    changes, start = [] if rivals == "subkeys" else [np.eye(len(given), dtype=np.uint8)], 0
    for choice, translation in zip(path, chosen, strict=True):
        after = len(given) - start - len(translation.variables)
        for box in choice.boxes:
            allowed = np.flatnonzero(choice.layer.subkeys.allowed[box])
            rows = translation.rows([box], (allowed ^ allowed[0])[:, None], is_change=True)
            changes.append(np.pad(rows, ((0, 0), (start, after))))
        start += len(translation.variables)
    rows = distinct_keys(keys, own ^ np.vstack(changes))
    if rivals == "fitting":
        rows = Trial(root, search, keys).sifted(rows)
    rows, scores = best_rows(first.front, keys, rows, faults, search.effort, math.inf)
    if not len(rows) or (rows[0] != own).any():
        return Doubt(1.0)
    sites = sites_of(course, key, faults)
    # Faults that are no junk and yet unexplained mean that the model is wrong, as it is for a
    # decryption taken for an encryption. A key can then explain a few of them by luck.
    if 2 * len(first.believed.intersection(map(faults.__getitem__, sites))) < len(first.believed):
        return Doubt(1.0)
    chosen_bits = min(start, len(course.circuit.key_variables))
    chance = Odds(course).coincidence(sites, len(faults), chosen_bits)
    if (chance := chance + float(np.exp2(scores[1:]).sum())) >= SURE:
        return Doubt(chance)
    chance += _mixing(key, first, has_close_rival=len(rows) > 1)
    if chance >= SURE or _is_outvoted(key, path, faults, search):
        return Doubt(1.0, is_disputed=True)
    return Doubt(chance)


def _mixing(key: Mapping[int, int], layer: Layer, has_close_rival: bool) -> float:
    """The chance that the key is pieced together from two, if some faults hint at a second.

    Such a stray looks like a late fault, and the key does not explain it. The faults on one input
    share a key, so those that are explained tie their boxes' subkeys together. A group that
    nothing ties to the rest may be all the second key's. And a stray that is explained by luck
    can decide between close rivals.
    """
    course, rng, active = layer.front.course, random.Random(0), layer.view.active
    unrelated = {variable: rng.getrandbits(1) for variable in key}
    own, anyhow = (
        {at: site.size for at, site in sites_of(course, each, layer.faults).items()}
        for each in (key, unrelated)
    )
    unchanged = ~active @ np.array([box.table.inputs for box in layer.front.boxes])
    tied: dict[int, set[int]] = {}
    strays = []
    for at, fault in enumerate(layer.faults):
        boxes, size = np.flatnonzero(active[at]).tolist(), own.get(at, math.inf)
        if size < anyhow.get(at, math.inf):
            tied.setdefault(fault.right, set()).update(boxes)
        elif size >= WORD and unchanged[at] >= _UNCHANGED_BITS:
            strays.append((fault.right, boxes))
    strays = [each for each in strays if not tied.get(each[0], set()).issuperset(each[1])]
    if not (others := len({right for right, _ in strays})):
        return 0.0
    tested = (sum(layer.front.boxes[box].table.outputs for box in boxes) for _, boxes in strays)
    luck = sum(2.0 ** (-_TESTING_SHARE * bits) for bits in tested) if has_close_rival else 0.0
    fewest = min(map(len, components(list(tied.values()))), default=0)
    share = (others + fewest) / (others + len(tied))
    return luck + (share**fewest if fewest < len(tied) else 0.0)


def _is_outvoted(
    key: Mapping[int, int], path: Sequence[Choice], faults: Sequence[Fault], search: "Search"
) -> bool:
    """Whether faults that the key cannot narrow to a byte agree on another subkey than its own.

    At a layer of the path, they come from a second key, and this one may be a mix of the two.
    Behind the last, they belie the key schedule: AES-256 taken for AES-128 has the right last round
    key, and its earlier faults pass for faults in a word.
    """
    last, course = path[-1].layer, path[-1].layer.front.course
    narrow = {at for at, site in sites_of(course, key, faults).items() if site.size != WORD}
    wide = [fault for at, fault in enumerate(faults) if at not in narrow][:_VOTERS]
    read = {v: key[v] for box in last.front.boxes for terms in box.subkey for v in terms}
    bits = [key.get(variable, 0) for variable in range(course.circuit.variables)]
    for known in (*(choice.layer.key for choice in path), {**last.key, **read}):
        front = front_of(course, frozenset(known))
        if not wide or not any(any(box.subkey) for box in front.boxes):
            continue
        own = np.concatenate([numbers(summed(bits, box.subkey), 1) for box in front.boxes])
        free = [np.ones(1 << box.table.inputs, np.bool_) for box in front.boxes]
        for part in by_votes(view_of(front, known, wide), free, last.hinted, search.effort)[0]:
            if part.chances[0] > _OUTVOTED and (part.subkeys[0] != own[list(part.boxes)]).any():
                return True
    return False
