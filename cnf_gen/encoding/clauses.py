"""Circuits to clauses, by Tseitin's encoding: a variable for each signal, tied to its inputs.

Each observation is an instance of the circuit, and all instances share the key schedule. Constants
fold, and equal sums share a variable. Every variable that is added for a gate is determined by the
gate's inputs, so the formula allows exactly the runs that the circuit does.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations, product

from sidelock.cnf_gen.circuit.graph import Graph
from sidelock.cnf_gen.circuit.nodes import Affine, And, Lookup, Node, Word, Xor
from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.encoding.minimise import table_clauses
from sidelock.cnf_gen.evidence import Bits, OneOf, Value, Weights, masked
from sidelock.cnf_gen.gf2 import inverse_rows

# In a formula, literals are DIMACS's, and variable 1 is true.
ONE, ZERO = 1, -1
_XOR_TERMS = 4  # longer sums are cut, since n terms take 2^(n-1) clauses


@cache
def _odd_signs(count: int) -> list[tuple[int, ...]]:
    return [signs for signs in product((1, -1), repeat=count) if signs.count(-1) % 2]


def _normalised(terms: Iterable[int]) -> tuple[int, list[int]]:
    """A sum as a sign, negative for an added 1, and distinct variables."""
    sign, variables = 1, list[int]()
    for term in terms:
        if (term < 0) != (abs(term) == ONE):
            sign = -sign
        if abs(term) in variables:
            variables.remove(abs(term))
        elif abs(term) != ONE:
            variables.append(abs(term))
    return sign, variables


class Formula:
    def __init__(self) -> None:
        self.variables = 1
        self.clauses: list[list[int]] = [[ONE]]
        self._sums: dict[frozenset[int], int] = {}

    def fresh(self) -> int:
        self.variables += 1
        return self.variables

    def add(self, clause: Sequence[int]) -> None:
        if ONE not in clause:
            self.clauses.append([literal for literal in clause if literal != ZERO] or [ZERO])

    def xor(self, terms: Iterable[int], result: int | None = None) -> int:
        """A literal equal to the XOR of the terms: `result` if given."""
        if result is not None:
            self._require_sum(*_normalised((*terms, result)))
            return result
        sign, variables = _normalised(terms)
        if len(variables) < 2:
            return sign * (variables[0] if variables else ZERO)
        # Sharing equal sums lets a solver see that a round key cancels between observations.
        if (total := self._sums.get(frozenset(variables))) is None:
            total = self._sums[frozenset(variables)] = self.fresh()
            self._require_sum(1, [*variables, total])
        return sign * total

    def _require_sum(self, sign: int, terms: list[int]) -> None:
        """The terms sum to 0, or to 1 if the sign is negative."""
        if not terms:
            self.add([sign])
            return
        terms[-1] *= sign
        while len(terms) > _XOR_TERMS:
            head = [*terms[: _XOR_TERMS - 1], self.fresh()]
            self._sum_is_zero(head)
            terms = [*terms[_XOR_TERMS - 1 :], head[-1]]
        self._sum_is_zero(terms)

    def _sum_is_zero(self, terms: list[int]) -> None:
        self.clauses += [list(map(int.__mul__, signs, terms)) for signs in _odd_signs(len(terms))]

    def conjoin(self, a: int, b: int, result: int | None = None) -> int:
        if ZERO in (a, b) or ONE in (a, b):
            return self.xor([ZERO if ZERO in (a, b) else a * b], result)
        result = result or self.fresh()
        for clause in ([-result, a], [-result, b], [result, -a, -b]):
            self.add(clause)
        return result

    def limit_ones(self, literals: Sequence[int], most: int) -> None:
        """For a byte's worth of literals: a clause for each set that is one too many."""
        for chosen in combinations(literals, most + 1):
            self.add([-literal for literal in chosen])

    def lookup(self, table: Table, inputs: list[int], outputs: list[int | None]) -> list[int]:
        if all(abs(literal) == ONE for literal in inputs):
            value = table.values[sum(1 << at for at, x in enumerate(inputs[::-1]) if x == ONE)]
            bits = (ONE if value >> at & 1 else ZERO for at in reversed(range(table.outputs)))
            return [self.xor([bit], output) for bit, output in zip(bits, outputs, strict=True)]
        literals = inputs + [output or self.fresh() for output in outputs]
        signed = [(-literal, literal) for literal in literals]
        clauses = [[signed[at][sign] for at, sign in clause] for clause in table_clauses(table)]
        if ONE in literals or ZERO in literals:
            for clause in clauses:
                self.add(clause)
        else:
            self.clauses += clauses
        return literals[table.inputs :]


class Instance:
    """One run of a circuit within a formula. Its key-side literals live in `shared`."""

    def __init__(
        self, formula: Formula, graph: Graph, shared: dict[int, int], known: Mapping[int, int]
    ) -> None:
        self._formula, self._graph = formula, graph
        self._literals: tuple[dict[int, int], dict[int, int]] = ({}, shared)
        shared[0] = ZERO
        for variable, bit in known.items():
            self.bind(2 * variable, ONE if bit else ZERO)

    def existing(self, signal: int) -> int | None:
        """The literal of a signal, if anything has mentioned it."""
        literal = self._literals[self._graph.key_side[signal >> 1]].get(signal >> 1)
        return -literal if literal and signal & 1 else literal

    def literal(self, signal: int) -> int:
        if (literal := self.existing(signal)) is None:
            self._set(signal, literal := self._formula.fresh())
        return literal

    def _set(self, signal: int, literal: int) -> None:
        literals = self._literals[self._graph.key_side[signal >> 1]]
        literals[signal >> 1] = -literal if signal & 1 else literal

    def bind(self, signal: int, literal: int) -> None:
        self._set(signal, self._formula.xor([literal], self.existing(signal)))

    def add_nodes(self, indices: Iterable[int]) -> None:
        """Encode the nodes. Linear ones run backwards from known outputs where they can."""
        graph, pending = self._graph, set(indices)
        order = sorted(pending)
        if any(not graph.key_side[graph.nodes[index].outputs[0]] for index in order):
            for index in order:
                for variable in graph.variables_of[index]:
                    if graph.key_side[variable]:
                        self.literal(2 * variable)
        for index in reversed(order):
            if self._add_backwards(graph.nodes[index]):
                pending.remove(index)
        for index in order:
            if index in pending:
                self._add_forwards(graph.nodes[index])

    def _add_backwards(self, node: Node) -> bool:
        outputs = [self.existing(2 * variable) or 0 for variable in node.outputs]
        if not all(outputs):
            return False
        inputs = [self.existing(signal) or 0 for signal in node.inputs]
        if isinstance(node, Xor) and inputs.count(0) == 1:
            total = self._formula.xor(filter(None, (*inputs, *outputs)))
            self._set(node.inputs[inputs.index(0)], total)
            return True
        if isinstance(node, Affine) and not any(inputs):
            rows = inverse_rows(node.rows, len(inputs))
            for signal, row in zip(node.inputs, rows, strict=False):
                self.bind(signal, self._formula.xor([outputs[at] for at in row]))
            return bool(rows)
        return False

    def _add_forwards(self, node: Node) -> None:
        formula = self._formula
        inputs = [self.literal(signal) for signal in node.inputs]
        outputs = [self.existing(2 * variable) for variable in node.outputs]
        if isinstance(node, Lookup):
            results = formula.lookup(node.table, inputs, outputs)
        elif isinstance(node, Affine):
            rows = zip(node.rows, outputs, strict=True)
            results = [formula.xor([inputs[at] for at in row], out) for row, out in rows]
        elif isinstance(node, And):
            results = [formula.conjoin(inputs[0], inputs[1], outputs[0])]
        else:
            results = [formula.xor(inputs, outputs[0])]
        for variable, result in zip(node.outputs, results, strict=True):
            self._set(2 * variable, result)

    def constrain(self, word: Word, value: Value | Weights) -> None:
        if isinstance(value, Weights):
            for mask, low, high in value.ranges:
                literals = [self.literal(signal) for signal, _ in masked(word, mask)]
                self._formula.limit_ones(literals, high)
                self._formula.limit_ones([-literal for literal in literals], len(literals) - low)
            return
        if isinstance(value, OneOf):
            self._choose(word, value)
            return
        for signal, shift in masked(word, value.mask):
            self.bind(signal, ONE if value.value >> shift & 1 else ZERO)

    def _choose(self, word: Word, value: OneOf) -> None:
        selected = {option: self._formula.fresh() for option in value.options}
        self._formula.add(list(selected.values()))
        for signal, shift in masked(word, value.mask):
            for literal, bit in ((self.literal(signal), 1), (-self.literal(signal), 0)):
                agreeing = [s for option, s in selected.items() if option >> shift & 1 == bit]
                for selector in agreeing:
                    self._formula.add([-selector, literal])
                self._formula.add([-literal, *agreeing])

    def follow(self, word: Word, link: Bits, earlier: "Instance", earlier_word: Word) -> None:
        """Make the word the XOR of `link` and a word of an earlier instance."""
        for signal, shift in masked(word, link.mask):
            literal = earlier.literal(earlier_word[-1 - shift])
            self.bind(signal, -literal if link.value >> shift & 1 else literal)
