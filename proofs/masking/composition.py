"""A proof for a whole core: prove its gadgets, and check that the rest keeps the shares apart.

A gadget is the logic that some random inputs reach before the next registers, and a stage more for
as long as a register holds nothing but those masks. So it needs no name or module, and no random
bit can belong to two. Everything else must lie in one domain: the shares of one index, and public
control. Gadgets and domains are found by guesswork, on which nothing rests; the checks are exact.

A gadget is probe-isolating (PINI, Cassiers and Standaert, TIFS 2020) if t probes in it, and its
registers of d - t domains, depend only on its inputs of those domains and of t more. Among these
must be any whose signals a probe reads, since a glitch reaches behind them. Going back cycle by
cycle, d probes anywhere then depend on d shares of each secret. That holds in every cycle, and for
all control, since each public signal is taken to be free. Only an input that the manifest ties off
keeps its value, and not where it stops a gadget: one that is held in reset would pass any check.

A transition puts one probe into two executions of a gadget. They count as one, side by side, unless
the second reads what the first gave (Cassiers and Standaert, TCHES 2021). With d probes that takes
a loop of at most d registers. On such a loop, a probe may need only the domain that it reads, even
beside the gadget's registers of that domain. That is a strict form of their O-PINI.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.netlist.structure import Structure
from sidelock.proofs.masking.expressions import Expressions, Leaf, Role, Source
from sidelock.proofs.masking.independence import Decider, Roles
from sidelock.proofs.masking.probes import widest
from sidelock.proofs.masking.results import Model
from sidelock.proofs.masking.stimulus import HELD, Stimulus

_MAX_SETS = 200_000  # of one gadget; more is a whole design that shares its masks, and no gadget


class NotComposedError(Exception):
    """The rule that the design breaks. That is no leak yet."""


@dataclass(eq=False)
class Gadget:
    stages: dict[int, int]
    """Its random inputs, gates and inner flip-flops, each with the cycle in which it acts."""
    outputs: list[int] = field(default_factory=list)
    """The flip-flops where it ends."""
    inputs: set[int] = field(default_factory=set)
    is_on_short_loop: bool = False


class Composed(NamedTuple):
    gadgets: list[Gadget]
    domains: dict[int, int]
    """Of each variable outside them that is not public."""


class _Classes:
    def __init__(self) -> None:
        self._parent: dict[int, int] = {}

    def find(self, member: int) -> int:
        while (parent := self._parent.get(member, member)) != member:
            self._parent[member] = self._parent.get(parent, parent)
            member = parent
        return member

    def join(self, a: int, b: int) -> None:
        self._parent[self.find(a)] = self.find(b)


def isolating(domains: Iterable[int]) -> Roles:
    """Shares of these domains are given, and all others must not matter."""
    given = frozenset(domains)

    def role(leaf: Leaf) -> Role:
        if leaf.source.role != "share":
            return leaf.source.role
        return "public" if leaf.source.share in given else "secret"

    return role


class _Execution(NamedTuple):
    """A gadget's forms: those that each probe in it sees, and its outputs by their domain."""

    decider: Decider
    views: dict[int, frozenset[int]]
    own: dict[int, frozenset[int]]
    """The domain of the signals that each probe reads, if it reads any."""
    outputs: dict[int, set[int]]
    is_idle: bool
    """Whether it has outputs, and no mask arrives at one."""

    def isolates(self, probes: Iterable[int], shown: set[int], given: set[int]) -> bool:
        rows = {row for probe in probes for row in self.views[probe]}
        rows.update(row for domain in shown for row in self.outputs.get(domain, ()))
        return self.decider.decide(sorted(rows), isolating(given)) in ("rules", "counting")


def compose(structure: Structure, stimulus: Stimulus, order: int, model: Model) -> Composed:
    """The parts of a design that is secure in every cycle. Raises NotComposedError otherwise."""
    return _Composition(structure, stimulus, order).prove(model)


class _Composition:
    def __init__(self, structure: Structure, stimulus: Stimulus, order: int) -> None:
        self._structure, self._order = structure, order
        self._constants: dict[int, int] = {}
        self._random: set[int] = set()
        self._seeds: dict[int, int] = {}
        for variable, sources in stimulus.sources().items():
            self._sort_input(variable, sources)
        self._masked = structure.fan_out(tuple(2 * variable for variable in self._seeds))
        self._data = self._masked | structure.fan_out(tuple(2 * each for each in self._random))
        self._places = {variable: at for at, variable in enumerate(structure.drivers)}
        self._owner: dict[int, Gadget] = {}
        self._domain: dict[int, int] = {}

    def _fault(self, variable: int, text: str) -> NotComposedError:
        line = self._structure.line(variable)
        place = self._structure.name(variable)[0] + (f" ({line})" if line else "")
        return NotComposedError(text.format(place))

    def _sort_input(self, variable: int, sources: set[Source | int]) -> None:
        private = [each for each in sources if isinstance(each, Source) and each.role != "public"]
        if not private:
            if len(sources) == 1 and isinstance(constant := next(iter(sources)), int):
                self._constants[variable] = constant
        elif any(each.role == "share" and each.shares <= self._order for each in private):
            raise self._fault(variable, "the secret on {} has too few shares for this order")
        elif private[0].role == "share":
            (share,) = private  # a step can put nothing but a whole key in its place
            self._seeds[variable] = share.share
        elif private[0].name == HELD:
            raise self._fault(variable, "the mask on {} is held, and a gadget needs fresh ones")
        else:
            assert len(sources) == 1, "a random input is random in every cycle"
            self._random.add(variable)

    def prove(self, model: Model) -> Composed:
        gadgets = self._find_gadgets()
        self._find_domains(gadgets)
        if model == "transition":
            self._find_short_loops(gadgets)
        for gadget in gadgets:
            self._check(gadget)
        return Composed(gadgets, self._domain)

    def _find_gadgets(self) -> list[Gadget]:
        structure, inside, classes = self._structure, set[int](), _Classes()
        ends: list[int] = []
        starts = sorted(self._random & structure.readers.keys())
        while starts:
            inside.update(starts)
            for variable in starts:  # which grows
                for reader in structure.readers.get(variable, ()):
                    if reader in structure.next_state:
                        ends.append(reader)
                        continue
                    classes.join(reader, variable)
                    if reader not in inside:
                        inside.add(reader)
                        starts.append(reader)
            # A flip-flop that nothing reads shows no more than its input did.
            ends = [each for each in ends if each in structure.readers and each not in inside]
            homes = {each: classes.find(structure.next_state[each] >> 1) for each in ends}
            unfinished = {home for each, home in homes.items() if each not in self._masked}
            starts = [each for each, home in homes.items() if home in unfinished]
            for each in starts:
                classes.join(each, homes[each])
            ends = [each for each, home in homes.items() if home not in unfinished]

        gadgets = []
        for variable in sorted(inside):
            if variable not in self._owner:
                gadgets.append(self._gadget_around(variable, inside))
                self._owner |= dict.fromkeys(gadgets[-1].stages, gadgets[-1])
        return gadgets

    def _gadget_around(self, first: int, inside: set[int]) -> Gadget:
        """One execution must use each of its wires in one cycle, and end in one cycle."""
        structure, gadget, pending = self._structure, Gadget({first: 0}), [first]
        stages, registers = gadget.stages, structure.next_state
        while pending:
            stage = stages[variable := pending.pop()]
            reads, readers = structure.reads(variable), structure.readers.get(variable, ())
            gadget.inputs.update(each for each in reads if each not in inside)
            gadget.outputs += (e for e in readers if e not in inside and e in structure.readers)
            near = [(each, stage - (variable in registers)) for each in reads]
            near += ((each, stage + (each in registers)) for each in readers)
            for other, expected in near:
                if other in inside and other not in stages:
                    stages[other] = expected
                    pending.append(other)
                elif stages.get(other, expected) != expected:
                    raise self._fault(other, "a mask is used in more than one cycle at {}")
        last = max(stages.values())
        for output in gadget.outputs:
            if stages[registers[output] >> 1] != last:
                raise self._fault(output, "{} leaves its gadget before the gadget's last stage")
        return gadget

    def _find_domains(self, gadgets: list[Gadget]) -> None:
        structure, classes = self._structure, _Classes()
        outside = self._data - self._owner.keys()
        domains = dict(self._seeds)
        # In the order of evaluation, so that the first gate to join two domains gets the blame.
        for variable in (*structure.drivers, *structure.next_state):
            for other in structure.reads(variable) if variable in outside else ():
                if other in outside:
                    a, b = classes.find(variable), classes.find(other)
                    if a in domains and domains.setdefault(b, domains[a]) != domains[a]:
                        raise self._fault(variable, "shares meet outside any gadget, at {}")
                    classes.join(a, b)
        # A refreshed share that meets no other keeps the domain that it had.
        before = 0
        while before < (before := len(domains)):
            for gadget in gadgets:
                if any(classes.find(each) not in domains for each in gadget.outputs):
                    known = {each: domains.get(classes.find(each)) for each in gadget.inputs}
                    for output, domain in self._passed_on(gadget, known):
                        domains.setdefault(classes.find(output), domain)
        self._domain = {each: domains.get(classes.find(each), 0) for each in outside}

    def _in_order(self, gadget: Gadget) -> list[tuple[int, int]]:
        """Of evaluation, in which inputs and flip-flops come before the gates of their stage."""
        places = self._places
        return sorted(gadget.stages.items(), key=lambda e: (e[1], places.get(e[0], -1), e[0]))

    def _passed_on(self, gadget: Gadget, known: dict[int, int | None]) -> Iterator[tuple[int, int]]:
        """The outputs that inputs of just one known domain reach, with that domain."""
        reached = {each: 0 if domain is None else 1 << domain for each, domain in known.items()}
        for variable in (*(each for each, _ in self._in_order(gadget)), *gadget.outputs):
            found = reduce(
                or_, (reached.get(each, 0) for each in self._structure.reads(variable)), 0
            )
            reached[variable] = found
            if variable not in gadget.stages and found.bit_count() == 1:
                yield variable, found.bit_length() - 1

    def _find_short_loops(self, gadgets: list[Gadget]) -> None:
        """A gadget counts as one register, from any of its inputs to any of its outputs."""
        structure, domain = self._structure, self._domain
        reached = dict.fromkeys(domain, 0)
        arriving = [0] * len(gadgets)
        for _ in range(self._order):
            stored = {v: reached.get(x >> 1, 0) for v, x in structure.next_state.items()}
            for number, gadget in enumerate(gadgets):
                stored |= dict.fromkeys(gadget.outputs, arriving[number] | 1 << number)
            reached |= stored
            for _, inputs, output in structure.netlist.gates:
                for literal in inputs if output in domain else ():
                    reached[output] |= reached.get(literal >> 1, 0)
            for number, gadget in enumerate(gadgets):
                for variable in gadget.inputs:
                    arriving[number] |= reached.get(variable, 0)
                gadget.is_on_short_loop = bool(arriving[number] >> number & 1)

    def _check(self, gadget: Gadget) -> None:
        executions = self._executions(gadget, self._constants)
        if executions[0].is_idle:
            executions = self._executions(gadget, {})
        places = sorted({probe for each in executions for probe in widest(each.views)})
        read = {self._domain[each] for each in gadget.inputs if each in self._domain}
        written = sorted({self._domain[each] for each in gadget.outputs})
        for number, (probes, further) in enumerate(self._sets(places, written)):
            given = {*further, *(at for probe in probes for at in executions[0].own.get(probe, ()))}
            shown = given if gadget.is_on_short_loop else set(further)
            spare = 0 if gadget.is_on_short_loop else len(probes) + len(further) - len(given)
            choices = combinations(sorted(read - given), min(spare, len(read - given)))
            if number > _MAX_SETS or not any(
                all(each.isolates(probes, shown, given.union(more)) for each in executions)
                for more in choices
            ):
                kind = "O-PINI, as its loop needs" if gadget.is_on_short_loop else "PINI"
                place = probes[0] if probes else min(gadget.outputs or gadget.stages)
                raise self._fault(place, f"the gadget at {{}} was not shown to be {kind}")

    def _executions(self, gadget: Gadget, tied: dict[int, int]) -> list[_Execution]:
        """At power-up, an execution may find the registers of any stage holding anything."""
        inner = {s for v, s in gadget.stages.items() if v in self._structure.next_state}
        constants = {0: FALSE, **tied}
        return [self._execution(gadget, start, constants) for start in (None, *sorted(inner))]

    def _execution(
        self, gadget: Gadget, start: int | None, constants: dict[int, int]
    ) -> _Execution:
        structure, expressions = self._structure, Expressions()
        values: dict[int, int] = {}
        views: dict[int, frozenset[int]] = {}
        own: dict[int, frozenset[int]] = {}

        def value_of(literal: int, stage: int) -> int:
            if (variable := literal >> 1) in gadget.stages:
                return values[variable] ^ literal & 1
            if variable in constants:
                return constants[variable] ^ literal & 1
            source = Source("public", "", variable)
            if variable in self._domain:
                source = Source("share", "", variable, self._domain[variable])
            return expressions.leaf(Leaf(source, stage)) ^ literal & 1

        for variable, stage in self._in_order(gadget):
            if gate := structure.drivers.get(variable):
                inputs = [value_of(literal, stage) for literal in gate.inputs]
                values[variable] = expressions.gate(gate.kind, inputs)
                reads = [literal >> 1 for literal in gate.inputs]
                seen = (
                    views[e] if e in views else {x >> 1} for e, x in zip(reads, inputs, strict=True)
                )
                views[variable] = frozenset[int]().union(*seen) - {0}
                domains = (
                    {self._domain[e]} if e in self._domain else own.get(e, ()) for e in reads
                )
                own[variable] = frozenset[int]().union(*domains)
                if len(own[variable]) > 1:
                    raise self._fault(variable, "a glitch at {} shows shares of two domains")
                continue
            if variable in self._random or stage == start:
                role: Role = "random" if variable in self._random else "public"
                values[variable] = expressions.leaf(Leaf(Source(role, "", variable), stage))
            else:
                values[variable] = value_of(structure.next_state[variable], stage - 1)
            views[variable] = frozenset([values[variable] >> 1]) - {0}

        outputs: dict[int, set[int]] = {}
        for output in gadget.outputs:
            if (value := values[structure.next_state[output] >> 1]) > TRUE:
                outputs.setdefault(self._domain[output], set()).add(value >> 1)
        arriving = expressions.support(form for forms in outputs.values() for form in forms)
        is_idle = bool(gadget.outputs) and all(leaf.source.role != "random" for leaf in arriving)
        return _Execution(Decider(expressions), views, own, outputs, is_idle)

    def _sets(
        self, probes: list[int], domains: list[int]
    ) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        for size in range(self._order + 1):
            for chosen in combinations(probes, size):
                for count in range(self._order - size + 1):
                    yield from ((chosen, further) for further in combinations(domains, count))
