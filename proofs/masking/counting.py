"""The distribution of a few functions for every secret, by trying every value of their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidelock.cnf_gen import gf2
from sidelock.cnf_gen.circuit.planes import Planes, from_planes

MAX_VARIABLES = 26  # a few seconds, and at most about a gigabyte
MAX_OUTPUTS = 64  # they are the bits of one number

_CHUNK = 18  # variables tried at once, so that their planes stay in the processor's cache

Keys = NDArray[np.unsignedinteger[Any]]


class Problem(NamedTuple):
    """Atoms are numbered in the order of these fields, and a sum has a bit for each."""

    random: int
    secret: int
    public: int
    products: tuple[tuple[int, int], ...]
    outputs: tuple[int, ...]

    @property
    def variables(self) -> int:
        return self.random + self.secret + self.public

    @property
    def is_countable(self) -> bool:
        return self.variables <= MAX_VARIABLES and len(self.outputs) <= MAX_OUTPUTS


@dataclass(frozen=True)
class Gap:
    """With these public bits, the `values` are likelier for the secret 0 than for this one."""

    public: int
    secret: int
    values: Sequence[int]
    classes: NDArray[np.uint64]
    """By public bits and secret, a digest of the distribution."""

    def is_changed_by(self, flip: int) -> bool:
        flipped = np.arange(self.classes.shape[1]) ^ flip
        return bool((self.classes != self.classes[:, flipped]).any())


def counter(bit: int, start: int, lanes: int) -> Planes:
    """One plane: that bit of each number from `start`, which is a multiple of `lanes`."""
    size = -(-lanes // 8)
    if bit < 3:
        return np.full(size, (0xAA, 0xCC, 0xF0)[bit], np.uint8)
    return ((np.arange(size) + start // 8 >> bit - 3 & 1) * 0xFF).astype(np.uint8)


def keys_of(planes: Sequence[Planes], lanes: int) -> Keys:
    """In each lane, the number whose bit n is in plane n."""
    size = np.min_scalar_type((1 << len(planes)) - 1).itemsize
    column, keys = from_planes(np.array(planes[::-1]), lanes), np.zeros((lanes, size), np.uint8)
    keys[:, : column.shape[1]] = column[:, ::-1]
    return keys.view(f"<u{size}")[:, 0]


def likelier(first: Keys, second: Keys) -> list[int]:
    """The values that occur more often in the first: the event that tells the two apart best."""
    values, which = np.unique(np.concatenate([first, second]), return_inverse=True)
    counts = [np.bincount(half, minlength=len(values)) for half in np.split(which, 2)]
    return [int(value) for value in values[counts[0] > counts[1]]]


def count(problem: Problem) -> Gap | None:
    """None if every secret gives the same distribution, for each value of the public bits."""
    table = _tabulate(problem).reshape(1 << problem.public, 1 << problem.secret, -1)
    table.sort(axis=2, kind="stable" if table.itemsize <= 2 else None)  # a radix sort, if it can
    distances = (table != table[:, :1]).sum(axis=2)
    if not distances.any():
        return None
    public, secret = map(int, np.unravel_index(distances.argmax(), distances.shape))
    values = likelier(table[public, 0], table[public, secret])
    # Only the names of the secrets rest on these digests, and no verdict.
    weights = np.random.default_rng(0).integers(1 << 63, size=table.shape[2], dtype=np.uint64)
    return Gap(public, secret, values, np.einsum("psr,r->ps", table, weights, dtype=np.uint64))


def _tabulate(problem: Problem) -> Keys:
    chunk = min(_CHUNK, problem.variables)
    lanes = 1 << chunk
    low = [counter(bit, 0, lanes) for bit in range(chunk)]
    constants = np.zeros_like(low[0]), np.full_like(low[0], 0xFF)
    terms = {x: gf2.set_bits(x) for pair in (*problem.products, problem.outputs) for x in pair}
    pieces = []
    for high in range(1 << problem.variables - chunk):
        atoms = [*low, *(constants[high >> bit & 1] for bit in range(problem.variables - chunk))]

        def total(form: int, atoms: list[Planes] = atoms) -> Planes:
            result = constants[0].copy()
            for atom in terms[form]:
                result ^= atoms[atom]
            return result

        for p, q in problem.products:
            atoms.append(total(p) & total(q))
        pieces.append(keys_of([total(form) for form in problem.outputs], lanes))
    return np.concatenate(pieces)
