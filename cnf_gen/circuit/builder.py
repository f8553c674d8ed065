"""Writing a circuit down. Constants fold as it is built, and permutations cost nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from sidelock.cnf_gen.circuit import KEY, Circuit, Role
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Affine, And, Lookup, Node, Word, Xor
from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.gf2 import matrix_of


class CircuitBuilder:
    """Builds a Circuit from words: tuples of signals, most significant bit first.

    Slice, reorder and concatenate words as any tuple. Set `round` before building each round,
    since attacks cut the circuit between rounds.
    """

    def __init__(self, name: str) -> None:
        self.round = 0
        self._name = name
        self._variables = 1
        self._nodes: list[Node] = []
        self._inputs: dict[str, Word] = {}
        self._roles: dict[str, Role] = {}
        self._sharings: dict[str, list[str]] = {}
        self._modules: dict[str, list[dict[str, Word]]] = {}
        self._wires: dict[str, Word] = {}
        self._wire_rounds: dict[str, int] = {}
        self._state_wires: list[str] = []
        self._parity_bits: Sequence[int] = ()
        self._matrices: dict[tuple[object, int, int], tuple[tuple[int, ...], ...]] = {}

    def _fresh(self, count: int) -> tuple[int, ...]:
        self._variables += count
        return tuple(range(self._variables - count, self._variables))

    def input(
        self, name: str, width: int, *, role: Role | None = None, parity: bool = False
    ) -> Word:
        """A named input. Unless `role` says otherwise, `key` is secret and any other is public.

        With `parity`, the last bit of each byte is ignored, as in a DES key.
        """
        if role not in (None, *get_args(Role)):
            raise ValueError(f"an input's role is one of {', '.join(get_args(Role))}")
        self._roles[name] = role or ("secret" if name == KEY else "public")
        ignored = range(7, width, 8) if parity else range(0)
        word = tuple(FALSE if bit in ignored else 2 * self._fresh(1)[0] for bit in range(width))
        if parity:
            self._parity_bits = ignored
        self._inputs[name] = word
        return self.name(name, word)

    def shares(self, name: str, word: Word, count: int = 2) -> list[Word]:
        """A fresh sharing of the word, in the wires `name.share0`, `name.share1` and so on.

        All shares but the last are inputs, so any `count - 1` of them are uniform.
        """
        if count < 2:
            raise ValueError("a sharing has at least 2 shares")
        *free, last = self._sharings[name] = [f"{name}.share{at}" for at in range(count)]
        masks = [self.input(each, len(word), role="share") for each in free]
        return [*masks, self.name(last, self.xor(word, *masks))]

    def module(self, name: str, /, **ports: Word) -> None:
        """Declare a part of a built-in cipher, which proofs of RTL get as `circuit_NAME`.

        The ports whose names end in `_i` are its inputs, and must determine the others. Declare
        a name again for each round, and the input `round_i` picks among them, counting from 1.
        """
        rounds = self._modules.setdefault(name, [])
        rounds.append(ports)
        first, this = (
            {port: len(word) for port, word in each.items()} for each in (rounds[0], ports)
        )
        if this != first:
            raise ValueError(f"the module {name} has other ports than when it was first declared")

    def name(self, name: str, word: Iterable[int], *, state: bool = False) -> Word:
        """Name a word, so that it can leak. enabling-sets searches `state` wires by default."""
        if name in self._wires:
            raise ValueError(f"two wires are named {name}")
        self._wires[name] = tuple(word)
        self._wire_rounds[name] = self.round
        if state:
            self._state_wires.append(name)
        return self._wires[name]

    def constant(self, value: int, width: int) -> Word:
        return tuple(value >> shift & 1 for shift in reversed(range(width)))

    def invert(self, word: Word) -> Word:
        return tuple(literal ^ 1 for literal in word)

    def xor(self, *words: Word) -> Word:
        return tuple(map(self._xor_bit, zip(*words, strict=True)))

    def _xor_bit(self, literals: Word) -> int:
        inverted = 0
        terms: list[int] = []
        for literal in literals:
            inverted ^= literal & 1
            if (plain := literal & ~1) in terms:
                terms.remove(plain)
            elif plain:
                terms.append(plain)
        if len(terms) < 2:
            return sum(terms) ^ inverted
        self._nodes.append(Xor(tuple(terms), (self._variables,), self.round))
        self._variables += 1
        return 2 * self._variables - 2 + inverted

    def and_(self, left: Word, right: Word) -> Word:
        return tuple(self._and_bit(a, b) for a, b in zip(left, right, strict=True))

    def _and_bit(self, a: int, b: int) -> int:
        if FALSE in (a, b) or a == b ^ 1:
            return FALSE
        if a in (TRUE, b):
            return b
        if b == TRUE:
            return a
        (output,) = self._fresh(1)
        self._nodes.append(And((a, b), (output,), self.round))
        return 2 * output

    def lookup(self, table: Table, word: Word) -> Word:
        """The table applied to each group of `table.inputs` bits of the word."""
        if len(word) % table.inputs:
            raise ValueError(f"{len(word)} bits do not split into groups of {table.inputs}")
        result: list[int] = []
        for start in range(0, len(word), table.inputs):
            group = tuple(word[start : start + table.inputs])
            if max(group) <= TRUE:
                index = int("".join(map(str, group)), 2)
                result += self.constant(table.values[index], table.outputs)
            else:
                outputs = self._fresh(table.outputs)
                self._nodes.append(Lookup(group, outputs, self.round, table))
                result += (2 * output for output in outputs)
        return tuple(result)

    def linear(self, function: Callable[[int], int], word: Word, width: int | None = None) -> Word:
        """A GF(2)-linear function on integers, kept as one layer; `width` is its result's."""
        shape = (function, len(word), width or len(word))
        if shape not in self._matrices:
            self._matrices[shape] = _linear_rows(*shape)
        outputs = self._fresh(width or len(word))
        self._nodes.append(Affine(tuple(word), outputs, self.round, self._matrices[shape]))
        return tuple(2 * output for output in outputs)

    def build(
        self,
        *,
        block_cipher: bool = False,
        case_sensitive: bool = False,
        hints: Mapping[str, str] | None = None,
    ) -> Circuit:
        """Finish the circuit.

        Say `block_cipher` only if unrelated keys give unrelated permutations: enough
        plaintext/ciphertext pairs then show a key unique without an exhaustive search.
        """
        return Circuit(
            name=self._name,
            variables=self._variables,
            nodes=tuple(self._nodes),
            inputs=dict(self._inputs),
            roles=dict(self._roles),
            wires=dict(self._wires),
            wire_rounds=dict(self._wire_rounds),
            state_wires=tuple(self._state_wires),
            block_cipher=block_cipher,
            case_sensitive=case_sensitive,
            parity_bits=self._parity_bits,
            hints=hints or {},
            sharings=dict(self._sharings),
            modules={name: tuple(rounds) for name, rounds in self._modules.items()},
        )


def _linear_rows(
    function: Callable[[int], int], inputs: int, outputs: int
) -> tuple[tuple[int, ...], ...]:
    rows = matrix_of(function, inputs, outputs)
    ones = (1 << inputs) - 1
    for probe in (0, ones, ones // 3, ones // 5, ones // 7, ones // 11):
        sums = (sum(probe >> (inputs - 1 - column) & 1 for column in row) % 2 for row in rows)
        if int("".join(map(str, sums)), 2) != function(probe):
            raise ValueError(
                "the function is not linear over GF(2); use a table, or XOR a constant"
            )
    return tuple(map(tuple, rows))
