"""The exhaustive move: each solution of some components, with each value of some guessed bits.

The factors are listed apart, and their product is sifted against a few observations: in Python's
integers if it is small, and else in compiled code. Neither ever drops an assignment that fits.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import CubeSplit
from sidelock.attacks.recovery.methods import EASY, QUICK_BITS, SMALL_BITS, SOLVER_HARDNESS, Move
from sidelock.attacks.recovery.methods.enumeration.program import compile_checks
from sidelock.attacks.recovery.methods.enumeration.sieve import Factor, product_slices
from sidelock.attacks.recovery.methods.sat import ComponentSolver
from sidelock.attacks.recovery.planning.knowledge import Component
from sidelock.attacks.recovery.verdict.shortlist import Candidates
from sidelock.cnf_gen.circuit.lanes import lowest_lane
from sidelock.cnf_gen.evidence import Batch

if TYPE_CHECKING:
    from sidelock.attacks.recovery.methods.enumeration.space import Enumerator, Rows
    from sidelock.attacks.recovery.search import Search

_LISTED_SOLUTIONS = 256  # a component with more is streamed
_MAX_BATCH = 1024  # of a stream's solutions, or of compiled code's survivors, sifted together
_COMPILED_KEYS = 1 << 20  # fewer are tried before the compiler has loaded
_COMPILED_CHECKS = 12  # with fewer, so many keys survive that compiling does not pay
_COMPILED_OBSERVATIONS = 64  # enough to check a key even at one bit each
_CUBE_KEYS_LOG2 = 25  # about a second a job
_MAX_CUBE_BITS = 12  # more jobs would only swell the journal


@dataclass(frozen=True, kw_only=True)
class Product(Move):
    components: tuple[Component, ...]
    guessed: tuple[int, ...]

    @property
    def split(self) -> CubeSplit | None:
        is_open = any(each.surplus > 0 for each in self.components) or not self.components
        if self.work_log2 <= QUICK_BITS and (self.hardness <= EASY or is_open):
            return None
        if self.work_log2 > _CUBE_KEYS_LOG2 and self.guessed:
            bits = min(_MAX_CUBE_BITS, math.ceil(self.work_log2) - _CUBE_KEYS_LOG2)
            return CubeSplit(self.guessed[:bits], is_enumeration=True)
        widest = max((each.variables for each in self.components), key=len, default=())
        return CubeSplit(widest[:_MAX_CUBE_BITS], is_enumeration=False)

    def candidates(self, branch: Branch, search: "Search") -> Iterator[Candidates]:
        sifter, solvers = Sifter(branch, search), set[str]()
        streams = (_solutions(each, branch, search, solvers) for each in self.components)
        for factors, is_all in self._factors(streams):
            is_only = is_all and all(len(assignments) == 1 for _, assignments in factors)
            yield Candidates(
                keys=sifter.sifted(factors),
                count=1 if is_only else None,
                fixed=common_bits(factors) if is_all else {},
                stages=[self.stage(branch.knowledge, _name(solvers, self.guessed))],
            )

    def _factors(
        self, solved: Iterable[Iterator[Sequence[int]]]
    ) -> Iterator[tuple[list[Factor], bool]]:
        """Products that together hold all that the move allows; and whether one holds it all."""
        factors: list[Factor] = []
        streams = []
        for component, solutions in zip(self.components, solved, strict=True):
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
            factors += (((variable,), [(0,), (1,)]) for variable in self.guessed)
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


def product(
    components: Sequence[Component],
    guessed: tuple[int, ...],
    hardness: float,
    *,
    work_log2: float = 0.0,
    blind_bits: float = 0.0,
) -> Product:
    return Product(
        name=_name(["sat"] if components else [], guessed),
        is_exhaustive=True,
        variables=(*variables_of(components), *guessed),
        subcircuits=tuple(each for component in components for each in component.subcircuits),
        hardness=hardness,
        work_log2=work_log2,
        blind_bits=blind_bits,
        components=tuple(components),
        guessed=guessed,
    )


def _name(solvers: Iterable[str], guessed: tuple[int, ...]) -> str:
    return " and ".join([*sorted(solvers), "enumeration"] if guessed else sorted(solvers))


def variables_of(components: Sequence[Component]) -> tuple[int, ...]:
    return tuple(variable for component in components for variable in component.variables)


def common_bits(factors: list[Factor]) -> dict[int, int]:
    """The variables on which all of a factor's assignments agree."""
    return {
        variable: int(column[0])
        for variables, assignments in factors
        for variable, column in zip(variables, zip(*assignments, strict=True), strict=True)
        if len(set(column)) == 1
    }


def _solutions(
    component: Component, branch: Branch, search: "Search", solvers: set[str]
) -> Iterator[Sequence[int]]:
    """Each assignment that fits, once, and perhaps a few that do not. `solvers` is told by what."""
    is_hard = component.hardness > SOLVER_HARDNESS and component.freedom > SMALL_BITS
    if is_hard and component.fits_word and search.effort.method != "sat":
        from sidelock.attacks.recovery.methods.filtering.guess import Guesser
        from sidelock.attacks.recovery.methods.filtering.plan import plan_for

        if plan := plan_for(branch.knowledge, component):
            solvers.add("filtering")
            return Guesser(branch, plan, search.effort, search.ruling).solutions()
    solvers.add("sat")
    return ComponentSolver(branch, component, search.effort, search.ruling).solutions()


class Sifter:
    """It thins out the candidates of one branch."""

    def __init__(self, branch: Branch, search: "Search") -> None:
        self._branch, self._sieve = branch, search.sieve
        self._effort, self._used = search.effort, search.ruling
        self._enumerators: dict[tuple[int, ...], Enumerator | None] = {}

    def sifted(self, factors: list[Factor]) -> Iterator[Mapping[int, int]]:
        """The assignments of a product that a few observations do not rule out."""
        variables = tuple(variable for variables, _ in factors for variable in variables)
        is_large = math.prod(len(assignments) for _, assignments in factors) > _COMPILED_KEYS
        if is_large and (enumerator := self.enumerator(variables)):
            from sidelock.attacks.recovery.methods.enumeration.space import matrices_of

            return self.sifted_rows(variables, enumerator.survivors(matrices_of(factors)))
        return self._interpreted(factors)

    def enumerator(self, variables: tuple[int, ...]) -> "Enumerator | None":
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

    def sifted_rows(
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
