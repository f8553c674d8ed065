"""Attacks on memory with no labels: suppose that some wires are in it, each `one_of` its values.

A wrong supposition only makes the evidence inconsistent. A key is accepted only if it encrypts
the plaintexts to the ciphertexts, and failing to find one shows nothing.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sidelock.attacks.audit.attack import knowledge_of, search
from sidelock.attacks.audit.attempts import KeyAnswer
from sidelock.attacks.recovery.planning.planner import estimate
from sidelock.captures.firmware.dumps import read_dump, read_words
from sidelock.captures.leaks.values import MAX_OPTIONS
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.circuit.planes import slices_of
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation, OneOf, Value
from sidelock.cnf_gen.evidence.known import exact
from sidelock.cnf_gen.gf2 import set_bits

Bytes = NDArray[np.uint8]

Block = tuple[int, int]
"""A plaintext and its ciphertext."""

_LANES = 1 << 16  # options that go through the cipher at once: 8 KB for each variable
_MAX_COMBINATIONS = 1 << 20  # about a second of that
_WORD_BITS, _WORD = 32, 0xFFFFFFFF
_USUAL_ROTATIONS = (0, 1, 3, 31)  # Feistel code keeps its halves rotated, to simplify an expansion
_STATE_RUNS = (1, 2, 3, 4)  # neighbouring states supposed at once: more are seldom all in memory


@dataclass(frozen=True)
class Dumps:
    """File i was taken during or after block i. Further blocks only check the key."""

    cipher: str
    files: list[str]
    as_words: bool
    blocks: list[Block]

    def memories(self) -> list[bytes]:
        return [(read_words if self.as_words else read_dump)(Path(file)) for file in self.files]


@dataclass(frozen=True)
class WholeWires:
    """The wires of each stretch lie side by side in memory, as little-endian words of this size."""

    stretches: list[list[str]]
    word_bytes: int

    @property
    def wires(self) -> list[str]:
        return [name for stretch in self.stretches for name in stretch]


@dataclass(frozen=True)
class ScatteredWords:
    """Each 32-bit word of the wires is one of the memory's words, in any order."""

    wires: list[str]
    layout: tuple[int, int]
    """Whether their bytes are swapped, and their left rotation."""


@dataclass(frozen=True)
class Suppositions:
    whole: list[WholeWires]
    scattered: list[ScatteredWords]


def _public(circuit: Circuit) -> Deduction:
    blocks = (*circuit.wires[PLAINTEXT], *circuit.wires[CIPHERTEXT])
    return Deduction(graph_of(circuit)).given(literal >> 1 for literal in blocks)


def _block_values(circuit: Circuit, block: Sequence[int], ones: int) -> list[int]:
    values = [0] * circuit.variables
    for name, value in zip((PLAINTEXT, CIPHERTEXT), block, strict=True):
        for at, literal in enumerate(reversed(circuit.wires[name])):
            values[literal >> 1] = ones * ((value >> at ^ literal) & 1)
    return values


def _evidence(
    circuit: Circuit, blocks: Sequence[Block], seen: Sequence[dict[str, Value]]
) -> Evidence:
    width, observations = len(circuit.wires[PLAINTEXT]), []
    for at, (block, wires) in enumerate(itertools.zip_longest(blocks, seen)):
        texts = {PLAINTEXT: exact(block[0], width), CIPHERTEXT: exact(block[1], width)}
        observations.append(Observation(at + 1, texts | (wires or {})))
    return Evidence(circuit, observations)


def _one_of(options: Sequence[int], width: int) -> Value:
    mask = (1 << width) - 1
    return OneOf(tuple(options), mask) if len(options) > 1 else Bits(options[0], mask)


def _windows(memory: bytes, size: int, step: int, word: int) -> Bytes:
    """Each distinct stretch of `size` bytes, read as little-endian words of `word` bytes."""
    if len(memory) < size:
        return np.zeros((0, size), np.uint8)
    windows = sliding_window_view(np.frombuffer(memory, np.uint8), size)[::step]
    windows = np.ascontiguousarray(windows.reshape(-1, size // word, word)[:, :, ::-1])
    different = np.unique(windows.reshape(-1, size).view(f"V{size}"))
    return np.frombuffer(different.tobytes(), np.uint8).reshape(-1, size)


def _survivors(
    circuit: Circuit, words: list[Word], options: list[Bytes], block: Block
) -> Iterator[list[int]]:
    """The combinations of options from which deduction reaches a key with no contradiction."""
    steps = _public(circuit).given(literal >> 1 for word in words for literal in word).steps
    total = math.prod(map(len, options))
    for start in range(0, total, _LANES):
        lanes = np.arange(start, min(total, start + _LANES))
        picks = np.unravel_index(lanes, [len(rows) for rows in options])
        ones = (1 << len(lanes)) - 1
        values = _block_values(circuit, block, ones)
        for word, rows, picked in zip(words, options, picks, strict=True):
            for literal, bits in zip(word, slices_of(rows[picked]), strict=True):
                if literal > 1:
                    values[literal >> 1] = bits ^ ones if literal & 1 else bits
        for lane in set_bits(ones & ~run_steps(steps, values, ones)):
            yield [
                int.from_bytes(r[p[lane]].tobytes()) for r, p in zip(options, picks, strict=True)
            ]


def try_stretches(dumps: Dumps, supposed: WholeWires, seed: int) -> KeyAnswer:
    """There are too many options for a solver, so it gets only those that deduction leaves."""
    circuit, word = load_cipher(dumps.cipher), supposed.word_bytes
    words = [tuple(x for name in each for x in circuit.wires[name]) for each in supposed.stretches]
    # Several stretches multiply their options, so they are taken to be aligned.
    step = 1 if len(words) == word == 1 else min(4, *(len(each) // 8 for each in words))
    for at, memory in enumerate(dumps.memories()):
        options = [_windows(memory, len(each) // 8, step, word) for each in words]
        if math.prod(map(len, options)) > _MAX_COMBINATIONS:
            continue
        if not (left := list(_survivors(circuit, words, options, dumps.blocks[at]))):
            continue
        seen = {}
        for names, values in zip(supposed.stretches, zip(*left, strict=True), strict=True):
            shift = 0
            for name in reversed(names):
                width = len(circuit.wires[name])
                seen[name] = _one_of(sorted({(v >> shift) % (1 << width) for v in values}), width)
                shift += width
        answer = search(_evidence(circuit, dumps.blocks, [*[{}] * at, seen]), seed)
        if answer.key:
            return answer
    return KeyAnswer()


def _words(memory: bytes, layout: Sequence[int]) -> list[int]:
    """The memory's words, with the byte swap and left rotation of a layout undone."""
    is_swapped, rotation = layout
    words = np.frombuffer(memory[: len(memory) & ~3], ">u4" if is_swapped else "<u4").tolist()
    return sorted({(word >> rotation | word << _WORD_BITS - rotation) & _WORD for word in words})


def _word_evidence(
    circuit: Circuit, names: list[str], words: list[list[int]], blocks: Sequence[Block]
) -> Evidence:
    parts = [f"{n}[{at}:{at + 4}]" for n in names for at in range(0, len(circuit.wires[n]) // 8, 4)]
    return _evidence(circuit, blocks, [dict.fromkeys(parts, _one_of(w, _WORD_BITS)) for w in words])


def try_words(dumps: Dumps, supposed: ScatteredWords, seed: int) -> KeyAnswer:
    words = [_words(memory, supposed.layout) for memory in dumps.memories()]
    evidence = _word_evidence(load_cipher(dumps.cipher), supposed.wires, words, dumps.blocks)
    return search(evidence, seed)


def _layouts(circuit: Circuit, memory: bytes, block: Block) -> list[tuple[int, int]]:
    """First any in which the memory holds a state word that is public, then the usual ones."""
    known, values = _public(circuit).known, _block_values(circuit, block, 1)
    states = (circuit.wires[name] for name in circuit.state_wires)
    public = {
        int("".join(str(values[x >> 1] ^ x & 1) for x in word), 2)
        for word in states
        if len(word) == _WORD_BITS and all(known[x >> 1] for x in word)
    }
    every = itertools.product((0, 1), range(_WORD_BITS)) if public else ()
    shown = [layout for layout in every if not public.isdisjoint(_words(memory, layout))]
    usual = [(0, rotation) for rotation in (_USUAL_ROTATIONS if public else (0,))]
    return list(dict.fromkeys([*shown, *usual, (1, 0)]))


def _word_sizes(circuit: Circuit, stretches: list[list[str]]) -> list[int]:
    """C keeps a wire in bytes, in 32-bit words, or as one integer."""
    sizes = {len(circuit.wires[name]) // 8 for stretch in stretches for name in stretch}
    divisors = (word for word in (1, 4) if not any(size % word for size in sizes))
    return [*divisors, *(word for word in (2, 8) if sizes == {word})]


def suppose(dumps: Dumps) -> Suppositions:
    """Those that are worth trying, from the cipher's structure."""
    circuit, memories, blocks = load_cipher(dumps.cipher), dumps.memories(), dumps.blocks
    public = _public(circuit)
    names = {word: name for name, word in reversed(list(circuit.wires.items()))}
    secret = [
        name
        for name, word in circuit.wires.items()
        if names[word] == name and not len(word) % 8 and not all(public.known[x >> 1] for x in word)
    ]
    states = list(dict.fromkeys(names[circuit.wires[name]] for name in circuit.state_wires))
    states = [name for name in states if name in secret]

    def settles_key(group: Sequence[str]) -> bool:
        known = public.given(x >> 1 for name in group for x in circuit.wires[name]).known
        return all(known[variable] for variable in circuit.key_variables)

    groups = [[[name]] for name in secret if settles_key([name])]
    groups += ([[a], [b]] for a, b in itertools.pairwise(states) if settles_key([a, b]))
    # A key schedule is kept as one array, so its first round keys that are enough stand for it.
    key_side = graph_of(circuit).key_side
    schedule = [n for n in secret if n != KEY and all(key_side[x >> 1] for x in circuit.wires[n])]
    starts = (schedule[:count] for count in range(1, len(schedule) + 1))
    if len(start := next(filter(settles_key, starts), [])) > 1:
        groups.append([start])
    whole = [WholeWires(group, size) for group in groups for size in _word_sizes(circuit, group)]
    states = [name for name in states if not len(circuit.wires[name]) % _WORD_BITS]
    words = [_words(memory, (0, 0)) for memory in memories]
    if not states or not all(0 < len(each) <= MAX_OPTIONS for each in words):
        return Suppositions(whole, [])
    longest = max(_STATE_RUNS)
    runs = [run for n in _STATE_RUNS for run in (states[:n], states[-n:])]
    runs += [states, *(states[at : at + longest] for at in range(1, len(states) - longest))]
    feasible = [
        run
        for run in runs
        if estimate(
            knowledge_of(_word_evidence(circuit, run, words, blocks[: len(words)]))
        ).hardness
        < math.inf
    ]
    layouts = _layouts(circuit, memories[0], blocks[0])
    return Suppositions(whole, [ScatteredWords(run, each) for run in feasible for each in layouts])
