"""Where a probe can sit, and what it sees there.

On stable values it sees its own wire. With glitches it sees every register and input that feeds the
wire through gates, whatever their other inputs are: a multiplexer passes both its sides, and so
does an AND with 0. With transitions it sees all that in the cycle before too. This is the robust
probing model of Faust and others (TCHES 2018).
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from sidelock.cnf_gen.netlist.structure import Structure
from sidelock.proofs.masking.results import Model

Key = TypeVar("Key", bound=Hashable)


class Probe(NamedTuple):
    """A variable of the netlist, at a time counted from power-up."""

    variable: int
    time: int


ProbeSet = tuple[Probe, ...]


def widest(views: Mapping[Key, frozenset[int]]) -> list[Key]:
    """Those that no other includes, in their order. Of equal ones, the first."""
    holders: dict[int, list[frozenset[int]]] = {}
    kept = set()
    for key in sorted(views, key=lambda key: -len(views[key])):
        if view := views[key]:
            rivals = min((holders.get(member, ()) for member in view), key=len)
            if not any(view <= other for other in rivals):
                kept.add(key)
                for member in view:
                    holders.setdefault(member, []).append(view)
    return [key for key in views if key in kept]


class Views:
    """Only variables in `data` count: all others follow from what is public."""

    def __init__(self, structure: Structure, data: set[int], model: Model) -> None:
        self._structure, self.data, self.model = structure, data, model
        self.of = {v: frozenset([v]) for v in sorted(data) if v not in structure.drivers}
        for _, inputs, output in structure.netlist.gates:
            if output in data:
                parts = (self.of[x >> 1] for x in inputs if x >> 1 in data)
                seen = frozenset([output]) if model == "stable" else frozenset[int]().union(*parts)
                self.of[output] = seen
        if model == "stable":
            self.of = {v: view for v, view in self.of.items() if v not in structure.hidden}
        self.positions = widest(self.of)
        """A probe anywhere else sees no more than one of these."""

    def seen(self, probes: Iterable[Probe]) -> list[Probe]:
        """The stable values that these probes show."""
        ages = (0, 1) if self.model == "transition" else (0,)
        return [
            Probe(variable, probe.time - age)
            for probe in probes
            for age in ages
            if probe.time >= age
            for variable in sorted(self.of[probe.variable])
        ]

    def narrowed(self, probe: Probe, needed: Iterable[Probe]) -> Probe:
        """The wire where the needed values first meet, or the first with a name after that."""
        structure = self._structure
        wanted = {each.variable for each in set(needed).intersection(self.seen([probe]))}
        cone = structure.fan_in((2 * probe.variable,), through_registers=False)
        able = [v for v in cone if v in self.of and wanted <= self.of[v]]
        best = min(able, key=lambda v: (v not in structure.named, len(self.of[v]), v))
        return Probe(best, probe.time)
