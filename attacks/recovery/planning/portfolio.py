"""The methods for inexact evidence, taking turns by the CPU time that each has had."""

import itertools
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sidelock.attacks.recovery.effort import Effort, OutOfEffortError
from sidelock.attacks.recovery.methods.bounded_errors import is_about_schedule, solve_with_errors
from sidelock.attacks.recovery.methods.likelihood.beam import Beam
from sidelock.attacks.recovery.methods.likelihood.clues import Clues, gather_clues
from sidelock.attacks.recovery.methods.likelihood.guesses import open_bits
from sidelock.attacks.recovery.methods.likelihood.hints import hints
from sidelock.attacks.recovery.methods.likelihood.plan import JoinPlan
from sidelock.attacks.recovery.search import Search, Stage
from sidelock.attacks.recovery.verdict.check import Checker, Key
from sidelock.attacks.recovery.verdict.fit import Meter, Raised, noisy_values
from sidelock.attacks.recovery.verdict.shortlist import Shortlist, ranked
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.nodes import Lookup
from sidelock.cnf_gen.evidence import Evidence, Observation
from sidelock.cnf_gen.evidence.known import known_wires

Turns = Iterator[Shortlist | None]

_WIDTH_BITS = (14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34)
_COUNTED_BITS = 20  # a list of 2^20 keys takes about 100 MB
_FIRST_OBSERVATIONS = 256
_LISTED_KEYS = 8
_ENTRIES_A_SECOND = 16_000
_NEGLIGIBLE = 2.0**-30


@dataclass
class _Method:
    turns: Turns
    weight: float
    """Its seconds count this many times. A method whose turns grow must wait to afford the next."""
    spent: float = 0.0
    is_adrift: bool = False
    """Its last turn found no key, and almost surely missed the true one."""

    def debt(self, has_key: bool) -> float:
        return self.spent * self.weight * ((32 if has_key else 4) if self.is_adrift else 1)


class Portfolio:
    """`effort` may be replaced between turns."""

    def __init__(self, evidence: Evidence, effort: Effort, seed: int) -> None:
        self._evidence, self.effort, self._seed = evidence, effort, seed
        self._graph = graph_of(evidence.circuit)
        self._exact = Search(evidence, effort, seed)
        self.checker: Checker = self._exact.checker
        self.meter = Meter(evidence)
        self.deduced = {} if self._exact.root is None else self._exact.root.key
        self.may_prove = False
        """Whether the hard constraints alone seem enough to leave one key."""
        self._clues: dict[object, Clues] = {}
        self._hunches: dict[object, Mapping[int, int]] = {}
        """The bits that each way of guessing last took for settled, when it could not go on."""
        self._for_guessing: Mapping[int, int] = {}

    @property
    def clash(self) -> list[int]:
        """Observations whose exact values contradict each other outright."""
        return self._exact.used if self._exact.sample.clash or not self._exact.root else []

    def shortlists(self) -> Iterator[Shortlist]:
        """Until the effort is spent, or no method has more to try."""
        methods = [self._solving()]
        if self.effort.method != "sat":
            methods.insert(0, _Method(self._guessing(self.deduced, 0), 3.0))
            if self._graph.key_nodes:
                methods.append(_Method(self._guessing(self.deduced, 1), 3.0, 0.2, True))
            methods.append(_Method(self._guessing(self.deduced, 0, True), 3.0, 0.2, True))
            methods.append(_Method(self._searching(), 4.0, 0.05))
            methods.append(_Method(self._guessing_on(), 4.0, 0.05))
        has_key = False
        while methods:
            method, started = min(methods, key=lambda m: m.debt(has_key)), time.process_time()
            try:
                self.effort.check()
                shortlist = next(method.turns)
            except StopIteration:
                methods.remove(method)
            except OutOfEffortError:
                return
            else:
                method.spent += max(time.process_time() - started, 0.01)
                if shortlist:
                    method.is_adrift = not shortlist.keys and shortlist.cut_share > 0.9
                    has_key |= bool(shortlist.keys)
                    yield shortlist

    def _solving(self) -> _Method:
        """It leads on hard constraints of the key schedule. Otherwise it waits, and the longer
        the more tables it must encode."""
        evidence, graph = self._evidence, self._graph
        turns, first = (
            solve_with_errors(evidence, self.checker, self.meter, self.effort),
            evidence.observations[:64],
        )
        if not all(is_about_schedule(evidence, observation) for observation in first):
            nodes = (graph.nodes[index] for index in graph.data_nodes)
            entries = sum(len(node.table.values) for node in nodes if isinstance(node, Lookup))
            return _Method(turns, 8.0, 0.1 + entries * min(len(first), 4) / _ENTRIES_A_SECOND, True)
        if any(all(value.flip) for o in first for value in noisy_values(o).values()):
            return _Method(turns, 8.0, 0.5, True)
        return _Method(turns, 1.0, 0.01)

    def _gathered(self, limit: int) -> Clues:
        if (kind := (limit, *self.meter.raised.items())) not in self._clues:
            self._clues = {kind: gather_clues(self._evidence, limit, self.meter.raised)}
        return self._clues[kind]

    def _guessing(self, known: Mapping[int, int], choice: int, with_hints: bool = False) -> Turns:
        """Ever wider beams. More observations come in if the first leave the key open."""
        limit, turn, planned = _FIRST_OBSERVATIONS, 0, None
        while turn < len(_WIDTH_BITS):
            raised = self.meter.raised
            if planned is not (clues := self._gathered(limit)):
                planned = clues
                if with_hints and (clues := self._hinted(clues, known)) is planned:
                    return
                plan = JoinPlan(self._graph, clues, known, choice)
            keeps_all = plan.hard_information >= plan.free_bits or not self.meter.noisy_bits
            self.may_prove |= keeps_all
            keeps_all &= not with_hints
            waste = 0.0 if keeps_all else 2.0 ** -(12 + 4 * turn)
            beam = Beam(plan, 1 << _WIDTH_BITS[turn], waste, self.effort)
            if beam.hunch:
                self._hunches[len(known), choice, with_hints] = {**known, **beam.hunch}
            shortlist = self._checked(plan, beam, 16 << 2 * turn, raised)
            yield _unproved(shortlist) if with_hints or known != self.deduced else shortlist
            is_counted = shortlist.count is not None and self.meter.raised == raised
            is_wide = _WIDTH_BITS[turn] >= _COUNTED_BITS
            if limit < len(self._evidence.observations):
                limit *= 4
            elif is_counted or (is_wide and self._are_countless(plan, shortlist)):
                return
            turn += 1

    def _are_countless(self, plan: JoinPlan, shortlist: Shortlist) -> bool:
        """Whether so many keys fit alike that a wider beam would only fill memory with them."""
        is_weak = plan.free_bits - plan.hard_information > _COUNTED_BITS
        return is_weak and len(shortlist.keys) > 1 and not self.meter.noisy_bits

    def _hinted(self, clues: Clues, known: Mapping[int, int]) -> Clues:
        schedule, *groups = clues.groups
        found = [hint for group in groups for hint in hints(self._graph, group, known)]
        schedule = replace(schedule, clues=schedule.clues + found)
        return replace(clues, groups=[schedule, *groups]) if found else clues

    def _checked(self, plan: JoinPlan, beam: Beam, most: int, raised: Raised) -> Shortlist:
        """The beam's best keys, less those that the rest of the evidence rules out."""
        keys, shares, rest = beam.best(min(most, 1 << 16))
        kept: list[tuple[Key, float]] = []
        looked = 0
        for key, share in zip(keys, shares, strict=True):
            is_enough = len(kept) >= _LISTED_KEYS or (kept and share < _NEGLIGIBLE * kept[0][1])
            if is_enough and (plan.is_whole or not beam.is_complete or len(shares) < beam.count):
                break
            self.effort.check()
            looked += 1
            if self.checker.objection(key):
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
        known = sum(plan.start.known[variable] for variable in self._graph.circuit.key_variables)
        return Shortlist(
            keys=[key for key, _ in kept],
            unlisted=others / kept[0][1] if kept and kept[0][1] else math.inf,
            raised=raised,
            cut_share=cut_share if kept or looked == beam.count else 1.0,
            count=beam.count - looked + len(kept) if is_counted else None,
            fixed=fixed,
            is_last=is_counted and plan.is_whole,
            tried=beam.tried + looked,
            stages=[Stage("likelihoods" if self.meter.noisy_bits else "filtering", None, known)],
        )

    def _guessing_on(self) -> Turns:
        """Guess from the bits that exact windows seem to give. Nothing is proved that way."""
        known, turns = self.deduced, iter(list[Shortlist | None]())
        while True:
            if len(self._for_guessing) > len(known):
                known, turns = self._for_guessing, self._guessing(self._for_guessing, 0)
            yield next(turns, None)

    def _searching(self) -> Turns:
        """The exact search for ever longer: on its own, or to finish what guessing began."""
        leaks = {name for o in self._evidence.observations for name in o.wires}
        has_leaks = bool(leaks - {PLAINTEXT, CIPHERTEXT})
        for turn in itertools.count():
            seconds = 0.5 * 2 ** min(turn, 30)
            if has_leaks:
                yield self._search({}, seconds)
            while not (has_leaks or self._hunches):
                yield None
            distinct = {frozenset(hunch.items()) for hunch in self._hunches.values()}
            for hunch in sorted(distinct, key=len, reverse=True):
                shortlist = self._search(dict(hunch), seconds)
                yield shortlist and _unproved(shortlist)
            yield None

    def _search(self, assumed: Mapping[int, int], seconds: float) -> Shortlist | None:
        evidence, keys = self._evidence, list[Key]()
        if assumed:
            observations = [
                *evidence.observations,
                Observation(0, known_wires(evidence.circuit, assumed)),
            ]
            evidence = replace(evidence, observations=observations)
        if self.effort.deadline is not None:
            seconds = min(seconds, self.effort.deadline - time.process_time())
        search = Search(evidence, self.effort.limited_to(seconds), self._seed)
        is_all = False
        try:
            for key in iter(search.keys()):
                keys.append(key)
                if assumed or (len(keys) == 1 and seconds < 1 and self._has_pairs()):
                    break
            else:
                is_all = True
        except OutOfEffortError:
            if len(search.deepest) > len(self._for_guessing):
                self._for_guessing = search.deepest
        if not keys and not is_all:
            return None
        return ranked(self.meter, keys, None if is_all else 1.0, search.stages)

    def _has_pairs(self) -> bool:
        return any({PLAINTEXT, CIPHERTEXT} <= set(o.wires) for o in self._evidence.observations)

    @cached_property
    def free_bits(self) -> int:
        """Of the key, after deduction from the exact values."""
        return open_bits(Deduction(self._graph).given(self.deduced))


def _unproved(shortlist: Shortlist) -> Shortlist:
    return replace(shortlist, cut_share=1.0, count=None, fixed={}, is_last=False)
