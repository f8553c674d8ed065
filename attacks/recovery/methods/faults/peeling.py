"""From the likeliest subkeys at one front to the next, until the rest of the key can be tried.

Where few key bits stay open, each guess is finished. Where many do, the search goes a layer deeper
under the likeliest guesses. It is run a few times, each time wider. Whatever it leaves untried on
the way to a key counts as doubt on that key.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods.faults.account import notes_on
from sidelock.attacks.recovery.methods.faults.course import Course, course_of
from sidelock.attacks.recovery.methods.faults.explaining import extension
from sidelock.attacks.recovery.methods.faults.finishing import Find, Finisher, Rest
from sidelock.attacks.recovery.methods.faults.joining import joined_with_leaks
from sidelock.attacks.recovery.methods.faults.layer import Choice, Layer, Ranking
from sidelock.attacks.recovery.methods.faults.meeting import meetings, trails_to
from sidelock.attacks.recovery.methods.faults.subkeys import Guesses, likeliest
from sidelock.attacks.recovery.methods.faults.trying import INTERPRETED_BITS, in_pieces
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.shortlist import FaultSupport, Shortlist
from sidelock.attacks.recovery.verdict.support import SURE
from sidelock.attacks.recovery.verdict.uniqueness import distinct_pairs

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search


@dataclass(frozen=True)
class Width:
    listed: int
    """Bits of guesses at a layer's subkeys."""
    tried: int
    """Bits of whole keys that are held to a plaintext."""
    scored: int
    """Bits of keys that are held to the faults, which costs far more."""
    layers: int
    seconds: float
    """For the other methods, to finish what the faults began."""
    meets: bool = False


_WIDTHS = [  # about a second, ten seconds, and a minute or two
    Width(listed=12, tried=16, scored=13, layers=8, seconds=1.0),
    Width(listed=17, tried=22, scored=16, layers=96, seconds=4.0, meets=True),
    Width(listed=21, tried=29, scored=16, layers=600, seconds=32.0),
]
_LEAST_CHANCE = 1e-3  # that the key is among some guesses, for them to be worth trying
_NEGLIGIBLE = 1e-8  # a chance that no verdict feels
_PEELED_BITS = 12  # with more open bits than this, the next layer is a cheaper way to them
_LONE_FAULTS = 24  # each takes seconds; among more, there are two good ones or none
_TRUSTED = 0.02  # the chance of a way to a layer, for long work or advice to start from there

_Bits = frozenset[tuple[int, int]]


class _Lead(NamedTuple):
    """Key bits that are yet to be followed to their layer."""

    chance: float
    key: Key
    path: list[Choice]


class Peeling:
    """One direction of the device. `stuck` is the deepest layer that it has reason to believe.

    Given `layers` that another has ranked, it is blind: keys are held to the faults alone.
    """

    def __init__(
        self,
        root: Branch,
        search: "Search",
        course: Course,
        layers: dict[_Bits, Layer] | None = None,
    ) -> None:
        self._root, self._search, self._course = root, search, course
        self._finisher = Finisher(root, search, course, is_blind=layers is not None)
        self._layers = layers or {}
        self._followed: dict[tuple[Layer, str], dict[Layer, float]] = {}
        self._done: set[object] = set()
        self._held: dict[_Bits, Find] = {}
        self._way: list[Choice] = []
        self.stuck = self._layer(root.key, [])

    def _layer(self, key: Key, path: list[Choice]) -> Layer:
        if (name := frozenset(key.items())) not in self._layers:
            faults = path[-1].layer.faults if path else self._finisher.faults
            self._layers[name] = Layer(self._search, self._course, key, faults)
        return self._layers[name]

    def shortlists(self, width: Width) -> Iterator[Shortlist | None]:
        """The likeliest layer is always next, so junk behind a wrong guess starves no other."""
        waiting = [_Lead(1.0, self._root.key, [])]
        for _ in range(width.layers):
            waiting.sort(key=lambda lead: -lead.chance)
            for find in self._follow(waiting.pop(0), waiting, width) if waiting else ():
                if find and find.doubt is not None and len(find.path) > 1:
                    # Another guess at an earlier layer may yet lead to a rival.
                    name = frozenset(find.keys[0].items())
                    self._held[name] = min(find, self._held.get(name, find), key=self._doubt)
                else:
                    yield self._shortlist(find) if find else None
        if self._held:
            scores = {name: self._finisher.score(dict(name)) for name in self._held}
            best = max(scores, key=scores.__getitem__)
            rivals = sum(2.0 ** (scores[name] - scores[best]) for name in scores if name != best)
            yield self._shortlist(self._held[best], rivals)

    def joined(self, width: Width) -> Iterator[Shortlist | None]:
        return joined_with_leaks(self._root, self._search, self._way, self.stuck, width.seconds)

    def is_contradicted(self) -> bool:
        """Whether the faults alone are sure of a key that fails. A wider search is then in vain."""
        finds = Peeling(self._root, self._search, self._course, self._layers).shortlists(_WIDTHS[0])
        supports = (found.support for found in finds if found and found.support)
        objection = self._search.checker.objection
        return any(each.doubt < SURE and objection(each.key) for each in supports)

    def _doubt(self, find: Find) -> float:
        followed = (self._followed[choice.layer, choice.method] for choice in find.path[:-1])
        untried = sum(max(0.0, 1 - sum(shares.values())) for shares in followed)
        return 1.0 if find.doubt is None else find.doubt + untried

    def _shortlist(self, find: Find, rivals: float = 0.0) -> Shortlist:
        doubt = self._doubt(find) + rivals
        stages = [choice.layer.stage(choice.method) for choice in find.path]
        support = FaultSupport(find.keys[0], self._finisher.tried, doubt, find.is_disputed)
        return Shortlist(keys=find.keys, stages=stages, support=support)

    def _follow(self, lead: _Lead, waiting: list[_Lead], width: Width) -> Iterator[Find | None]:
        chance, key, path = lead
        layer = self._layer(key, path)
        for last in path[-1:]:
            self._followed.setdefault((last.layer, last.method), {})[layer] = last.share
        self._note(layer, path, chance)
        for ranking in layer.rankings():
            if ranking.is_striking:
                self._note(layer, path, chance := 1.0)
            choice = Choice(layer, ranking.boxes, ranking.method)
            rest = self._finisher.rest(choice)
            if rest.is_whole:
                yield from self._finish([*path, choice], ranking, rest, width, chance)
            deeper = itertools.islice(self._deeper(choice, ranking, rest, width), width.layers)
            for bits, share in deeper:
                later = _Lead(chance * share, bits, [*path, replace(choice, share=share)])
                if rest.is_whole and rest.free_bits <= _PEELED_BITS:
                    # All behind it has been tried. Only the advice starts from there.
                    self._note(self._layer(bits, later.path), later.path, later.chance)
                    break
                waiting.append(later)
            yield None
        if width.meets and self._finisher.has_pair and chance >= _TRUSTED:
            yield from self._meet(layer, path)

    def _note(self, layer: Layer, path: list[Choice], chance: float) -> None:
        if chance >= _TRUSTED and len(layer.key) > len(self.stuck.key) and layer.is_open:
            self._way, self.stuck = path, layer

    def _guesses(self, ranking: Ranking, bits: int, is_cheap: bool = False) -> Guesses | None:
        """None if they are hopeless. Rankings can be too sure, so cheap ones go on to the limit."""
        most = 2.0**bits * math.prod(float(part.chances[0]) for part in ranking.parts)
        if bits < 0 or most < _LEAST_CHANCE:
            return None
        guesses = likeliest(ranking.parts, 1 << bits)
        if guesses.doubt > 1 - _LEAST_CHANCE:
            return None
        return guesses if is_cheap else guesses.covering(1 - _NEGLIGIBLE)

    def _deeper(
        self, choice: Choice, ranking: Ranking, rest: Rest, width: Width
    ) -> Iterator[tuple[Key, float]]:
        """The key bits to go on from, each with its chance."""
        layer = choice.layer
        if len(choice.boxes) < len(layer.front.boxes) or (rest.is_whole and not rest.free_bits):
            return
        if not rest.is_whole and rest.free_bits <= _PEELED_BITS:
            if guesses := self._guesses(ranking, width.scored - rest.free_bits):
                segments = self._finisher.segments(choice, rest, guesses, ranking.faults)
                yield from itertools.takewhile(lambda s: s[1] * width.layers > SURE, segments)
        elif (guesses := likeliest(ranking.parts, width.layers)).doubt < 1 - _TRUSTED:
            keys = extension(self._course, layer.key, layer.translation(choice.boxes).variables)
            rows = next(in_pieces(choice, guesses.subkeys))
            for row, share in zip(rows, guesses.chances.tolist(), strict=True):
                if share * width.layers > SURE * guesses.chances[0]:
                    yield keys.by(row), share

    def _finish(
        self, path: list[Choice], ranking: Ranking, rest: Rest, width: Width, chance: float
    ) -> Iterator[Find]:
        has_pair = self._finisher.has_pair
        tried = max(_WIDTHS[0].tried, width.tried + round(math.log2(chance)))
        listed = min(width.listed, (tried if has_pair else width.scored) - rest.free_bits)
        is_cheap = has_pair and rest.free_bits <= INTERPRETED_BITS
        guesses = self._guesses(ranking, listed, is_cheap)
        if guesses and (name := (path[-1], len(guesses.chances))) not in self._done:
            self._done.add(name)
            yield from self._finisher.finds(path, rest, guesses, ranking.faults)

    def _meet(self, layer: Layer, path: list[Choice]) -> Iterator[Find | None]:
        if not (layer.is_open and layer.faults and trails_to(layer.front, layer.hinted)):
            return
        lone = np.flatnonzero(layer.view.active.all(axis=1))
        choice = Choice(layer, tuple(range(len(layer.front.boxes))), "one fault, met in the middle")
        rest = self._finisher.rest(choice)
        if rest.free_bits or not rest.is_whole or len(lone) > _LONE_FAULTS:
            return
        for at in lone[np.argsort(-layer.votes[1][lone], kind="stable")]:
            for trail in trails_to(layer.front, layer.hinted):
                self._search.effort.check()
                if met := meetings(layer, rest.keys, at, trail):
                    later = [*path, replace(choice, boxes=met.boxes)]
                    yield from self._finisher.finds(later, rest, met, [layer.faults[at]])
                yield None


def shortlists_from_faults(root: Branch, search: "Search") -> Iterator[Shortlist | None]:
    evidence = search.evidence
    courses = [course_of(evidence.circuit, decrypts) for decrypts in evidence.fault_directions]
    attacks = [Peeling(root, search, course) for course in courses]
    latest = Shortlist(keys=[])
    for width, attack in itertools.product(_WIDTHS, attacks):
        for found in attack.shortlists(width):
            latest = found or latest
            yield found
        search.fault_notes = notes_on(evidence, [each.stuck for each in attacks])
        if width is _WIDTHS[0] and distinct_pairs(evidence) and not latest.keys:
            is_in_vain = all(each.is_contradicted() for each in attacks)
            search.fault_notes = replace(search.fault_notes, contradicts=is_in_vain)
        yield latest  # again, so that the verdict has those notes
        if search.fault_notes.contradicts:
            return
        if evidence.has_leaks:
            yield from attack.joined(width)
