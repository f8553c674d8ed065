"""Carrying out one move: the assignments of key bits that the search goes on from."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.enumeration.program import compile_checks
from sidelock.attacks.recovery.methods.enumeration.sieve import Factor, Sieve, product_slices
from sidelock.attacks.recovery.methods.sat import ComponentSolver
from sidelock.attacks.recovery.planning.knowledge import Component
from sidelock.attacks.recovery.planning.planner import SMALL_BITS, SOLVER_HARDNESS, Move
from sidelock.attacks.recovery.planning.population import Population
from sidelock.cnf_gen.circuit.lanes import lowest_lane
from sidelock.cnf_gen.evidence import Batch

if TYPE_CHECKING:
    from sidelock.attacks.recovery.methods.enumeration.space import Enumerator, Rows
    from sidelock.attacks.recovery.methods.linear.plan import LinearPlan

_LISTED_SOLUTIONS = 256
_MAX_BATCH = 1024
_COMPILED_KEYS = 1 << 20  # fewer are tried before the compiler has loaded
_COMPILED_CHECKS, _COMPILED_OBSERVATIONS = 12, 64


class Candidates:
    """The numbers of the observations that rule anything out are added to `used`."""

    def __init__(self, branch: Branch, sieve: Sieve, effort: Effort, used: set[int]) -> None:
        self._branch, self._sieve, self._effort, self._used = branch, sieve, effort, used
        self._enumerators: dict[tuple[int, ...], Enumerator | None] = {}
        self.methods: set[str] = set()

    def products(self, move: Move) -> Iterator[tuple[list[Factor], bool]]:
        """Products that together hold all that the move allows; and whether one holds it all."""
        factors: list[Factor] = []
        streams = []
        for component in move.components:
            solutions = self._solutions(component)
            # Listing a large one would take an UNSAT proof, which a checked key makes needless.
            wanted = _LISTED_SOLUTIONS if component.freedom <= SMALL_BITS else 1
            first = list(itertools.islice(solutions, wanted))
            if not first:
                return
            if len(first) < wanted:
                factors.append((component.variables, first))
            else:
                streams.append((component.variables, itertools.chain(first, solutions)))
        if len(streams) <= 1:
            factors += (((variable,), [(0,), (1,)]) for variable in move.guessed)
        if not streams:
            yield factors, True
            return
        # Any further stream is left to a later move.
        variables, stream = streams[-1]
        for taken in itertools.count():
            batch = list(itertools.islice(stream, min(1 + taken * taken // 4, _MAX_BATCH)))
            if not batch:
                return
            yield [(variables, batch), *factors], False

    def _solutions(self, component: Component) -> Iterator[Sequence[int]]:
        """Each assignment that fits the component, once, and perhaps a few that do not."""
        is_hard = component.hardness > SOLVER_HARDNESS and component.freedom > SMALL_BITS
        if is_hard and component.fits_word and self._effort.method != "sat":
            from sidelock.attacks.recovery.methods.filtering.guess import Guesser
            from sidelock.attacks.recovery.methods.filtering.plan import plan_for

            if plan := plan_for(self._branch.knowledge, component):
                self.methods.add("filtering")
                return Guesser(self._branch, plan, self._effort, self._used).solutions()
        self.methods.add("sat")
        return ComponentSolver(self._branch, component, self._effort, self._used).solutions()

    def sifted(self, factors: list[Factor]) -> Iterator[Mapping[int, int]]:
        """The assignments of a product that a few observations do not rule out."""
        variables = tuple(variable for variables, _ in factors for variable in variables)
        is_large = math.prod(len(assignments) for _, assignments in factors) > _COMPILED_KEYS
        if is_large and (enumerator := self._enumerator(variables)):
            from sidelock.attacks.recovery.methods.enumeration.space import matrices_of

            return self._sifted_rows(variables, enumerator.survivors(matrices_of(factors)))
        return self._interpreted(factors)

    def likely(self, plan: "LinearPlan", population: Population) -> Iterator[Mapping[int, int]]:
        """Those that linear approximations favour, the best first. The right one may be missing."""
        from sidelock.attacks.recovery.methods.linear.beam import likely_spaces
        from sidelock.attacks.recovery.methods.linear.scores import Measurements

        if not (enumerator := self._enumerator(plan.variables)):
            return
        measured = {
            window: Measurements(window, population.deduced(self._branch, subcircuit.batch))
            for window, subcircuit in plan.subcircuits.items()
        }
        seen = set()
        for space in likely_spaces(plan, measured, self._effort):
            for assignment in self._sifted_rows(plan.variables, enumerator.survivors(space)):
                if (bits := tuple(assignment.values())) not in seen:
                    seen.add(bits)
                    yield assignment

    def _enumerator(self, variables: tuple[int, ...]) -> "Enumerator | None":
        """None where exact values check too little for compiled code to pay."""
        if variables not in self._enumerators:
            graph, batches = self._branch.knowledge.graph, self._branch.knowledge.batches
            rows = itertools.zip_longest(*(batch.observations for batch in batches))
            each = (Batch(graph.circuit, [o]) for row in rows for o in row if o)
            first = itertools.islice(each, _COMPILED_OBSERVATIONS)
            program = compile_checks(graph, first, self._branch.key, variables)
            self._enumerators[variables] = None
            if len(program.stops) >= _COMPILED_CHECKS:
                from sidelock.attacks.recovery.methods.enumeration.space import Enumerator

                self._used.update(program.observations)
                self._enumerators[variables] = Enumerator(program, self._effort)
        return self._enumerators[variables]

    def _sifted_rows(
        self, variables: tuple[int, ...], survivors: Iterable["Rows"]
    ) -> Iterator[Mapping[int, int]]:
        for rows in survivors:
            for start in range(0, len(rows), _MAX_BATCH):
                yield from self._interpreted([(variables, rows[start:][:_MAX_BATCH].tolist())])

    def _interpreted(self, factors: list[Factor]) -> Iterator[Mapping[int, int]]:
        for slices, ones in product_slices(factors):
            self._effort.check()
            alive, sifted_at = ones, -1
            while alive:
                # Sift again whenever the full check has taught the sieve something.
                if alive & alive - 1 and sifted_at != self._sieve.lessons:
                    sifted_at = self._sieve.lessons
                    alive = self._sieve.survivors(self._branch.key, slices, ones, alive)
                    continue
                lane = lowest_lane(alive)
                alive ^= 1 << lane
                yield {variable: bits >> lane & 1 for variable, bits in slices.items()}
