"""The sets of several probes that need to be decided.

Three things cut them down. Probes that share no mask or secret are independent, so only connected
sets are tried. A set that is another shifted in time has the same answer. And so has a part that is
another but for its inputs' names, as the bits of a word are.
"""

import hashlib
from collections.abc import Iterator
from functools import reduce
from operator import or_

from sidelock.cnf_gen import gf2
from sidelock.proofs.masking.expressions import Leaf, Shape
from sidelock.proofs.masking.probes import Probe, ProbeSet, Views, widest
from sidelock.proofs.masking.stimulus import Stimulus
from sidelock.proofs.masking.unrolling import Unrolling


class Pool:
    """The probes from which sets are made, with what each has in common with the others."""

    _MAX_BOUNDED = 8  # cycles, where the design does not repeat: sets grow as their power

    def __init__(
        self,
        unrolling: Unrolling,
        views: Views,
        stimulus: Stimulus,
        cycles: int,
        order: int,
        is_whole: bool,
    ) -> None:
        expressions = unrolling.expressions

        def rows_until(end: int) -> dict[Probe, frozenset[int]]:
            # Of equal probes the first is kept, which should not be one during the reset.
            times = sorted(range(end), key=lambda time: time < stimulus.reset)
            probes = (Probe(variable, time) for time in times for variable in views.positions)
            return {probe: frozenset(unrolling.rows(views.seen([probe]))) for probe in probes}

        def private(rows: frozenset[int]) -> list[Leaf]:
            return [leaf for leaf in expressions.support(rows) if leaf.source.role != "public"]

        self.is_whole = is_whole
        if not is_whole:
            cycles = min(cycles, stimulus.reset + self._MAX_BOUNDED)
        elif stimulus.is_stream:
            # Any connected set can be shifted until its first probe is in one of those cycles.
            # Each further probe is then within the memory of a wire from an earlier one.
            ages = (
                probe.time - (leaf.time or 0)
                for probe, rows in rows_until(cycles).items()
                for leaf in private(rows)
            )
            cycles += (order - 1) * max(ages, default=0)
            self.is_whole = unrolling.reach(cycles - 1)
        all_rows = rows_until(min(cycles, len(unrolling.values)))
        supports = {probe: private(all_rows[probe]) for probe in widest(all_rows)}
        self._probes = [probe for probe, leaves in supports.items() if leaves]
        self._shapes: list[Shape] = [
            expressions.joined("probe", map(expressions.shape, all_rows[probe]))
            for probe in self._probes
        ]

        # The shares of each secret bit lie side by side, under a bit that a carry then reaches.
        users: dict[Leaf, int] = {}
        starts: dict[Leaf, int] = {}
        self._lowest = self._carries = 0
        self._shares = [0] * len(self._probes)
        for at, probe in enumerate(self._probes):
            for leaf in supports[probe]:
                whole = leaf.secret if leaf.source.role == "share" else leaf
                users[whole] = users.get(whole, 0) | 1 << at
                if leaf.source.role == "share":
                    start = starts.setdefault(whole, self._carries.bit_length())
                    self._lowest |= 1 << start
                    self._carries |= 1 << start + leaf.source.shares
                    self._shares[at] |= 1 << start + leaf.source.share
        self._neighbours = [0] * len(self._probes)
        for group in set(users.values()):
            for at in gf2.set_bits(group):
                self._neighbours[at] |= group
        patterns: dict[object, list[int]] = {}
        for part in self._parts():
            views_there = [all_rows[self._probes[at]] for at in part]
            patterns.setdefault(expressions.pattern(views_there), part)
        self._tried = sorted(at for part in patterns.values() for at in part)
        layout = repr((self._probes, self._shares, self._tried, list(map(hex, self._neighbours))))
        self.fingerprint = hashlib.sha256(layout.encode()).hexdigest()

    def _parts(self) -> Iterator[list[int]]:
        """The largest connected sets."""
        rest = (1 << len(self._probes)) - 1
        while rest:
            part, fresh = 0, rest & -rest
            while fresh:
                part |= fresh
                fresh = reduce(or_, (self._neighbours[at] for at in gf2.set_bits(fresh))) & ~part
            rest ^= part
            yield gf2.set_bits(part)

    def sets(self, size: int) -> Iterator[ProbeSet]:
        """Those that are connected, reach all shares of some bit, and are no shift of another."""
        seen = set()
        for chosen in self._connected(size):
            shapes = [self._shapes[at] for at in chosen]
            latest = max((s.latest for s in shapes if s.latest is not None), default=None)
            if (key := frozenset([shape.seen_from(latest) for shape in shapes])) not in seen:
                seen.add(key)
                yield tuple(self._probes[at] for at in chosen)

    def _connected(self, size: int) -> Iterator[tuple[int, ...]]:
        """Each set once, grown from its last member, as in Wernicke's enumeration of subgraphs."""

        def grow(
            chosen: tuple[int, ...], shares: int, frontier: int, barred: int
        ) -> Iterator[tuple[int, ...]]:
            for at in gf2.set_bits(frontier):
                frontier ^= 1 << at
                more = shares | self._shares[at]
                if len(chosen) + 1 < size:
                    fresh = self._neighbours[at] & ~barred
                    yield from grow((*chosen, at), more, frontier | fresh, barred | fresh)
                elif more + self._lowest & self._carries:
                    yield *chosen, at

        for last in self._tried:
            yield from grow((), 0, 1 << last, -1 << last)
