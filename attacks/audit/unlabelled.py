"""Attacks on memory with no labels: suppose that some wires are in it, each `one_of` its values.

A wrong supposition only makes the evidence inconsistent. A key is accepted only if it encrypts
the plaintexts to the ciphertexts, and failing to find one shows nothing.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sidelock.attacks.audit.attack import search, situation_of
from sidelock.attacks.recovery.planning.planner import estimate
from sidelock.captures.firmware.dumps import read_dump, read_words
from sidelock.captures.leaks.values import MAX_OPTIONS
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation, OneOf, Value
from sidelock.cnf_gen.evidence.known import exact
from sidelock.cnf_gen.gf2 import set_bits
from sidelock.harness.records import Json

Bytes = NDArray[np.uint8]

_LANES = 1 << 16
_MAX_COMBINATIONS = 1 << 20
_WORD = 0xFFFFFFFF
_USUAL_ROTATIONS = (0, 1, 3, 31)  # DES code rotates its halves to simplify the expansion
_STATE_RUNS = (1, 2, 3, 4)


def _memories(files: Sequence[str], as_words: bool) -> list[bytes]:
    return [(read_words if as_words else read_dump)(Path(file)) for file in files]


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
    circuit: Circuit, blocks: list[list[int]], seen: Sequence[dict[str, Value]]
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
    circuit: Circuit, names: list[str], options: list[Bytes], block: list[int]
) -> Iterator[list[int]]:
    """The combinations of options from which deduction reaches a key with no contradiction."""
    words = [circuit.wires[name] for name in names]
    steps = _public(circuit).given(literal >> 1 for word in words for literal in word).steps
    total = math.prod(map(len, options))
    for start in range(0, total, _LANES):
        lanes = np.arange(start, min(total, start + _LANES))
        picks = np.unravel_index(lanes, [len(rows) for rows in options])
        ones = (1 << len(lanes)) - 1
        values = _block_values(circuit, block, ones)
        for word, rows, picked in zip(words, options, picks, strict=True):
            slices = np.packbits(np.unpackbits(rows[picked], axis=1).T, 1, "little")
            for literal, bits in zip(word, slices, strict=True):
                if literal > 1:
                    values[literal >> 1] = int.from_bytes(bits.tobytes(), "little") ^ ones * (
                        literal & 1
                    )
        for lane in set_bits(ones & ~run_steps(steps, values, ones)):
            yield [
                int.from_bytes(r[p[lane]].tobytes()) for r, p in zip(options, picks, strict=True)
            ]


def try_stretches(
    cipher: str,
    files: list[str],
    as_words: bool,
    blocks: list[list[int]],
    seed: int,
    wires: list[str],
    word: int,
) -> Json:
    """Wires that settle the key, each lying whole somewhere in one of the memories.

    There are too many options for a solver, so all are first run through the cipher at once.
    """
    circuit = load_cipher(cipher)
    widths = [len(circuit.wires[name]) for name in wires]
    step = 1 if len(wires) == word == 1 else 4
    for at, memory in enumerate(_memories(files, as_words)):
        options = [_windows(memory, width // 8, step, word) for width in widths]
        if math.prod(map(len, options)) > _MAX_COMBINATIONS:
            continue
        if left := list(_survivors(circuit, wires, options, blocks[at])):
            columns = zip(wires, zip(*left, strict=True), widths, strict=True)
            seen = {name: _one_of(sorted(set(values)), width) for name, values, width in columns}
            if (answer := search(_evidence(circuit, blocks, [*[{}] * at, seen]), seed))["key"]:
                return answer
    return {"key": None}


def _words(memory: bytes, layout: Sequence[int]) -> list[int]:
    """The memory's words, with the byte swap and left rotation of a layout undone."""
    is_swapped, rotation = layout
    words = np.frombuffer(memory[: len(memory) & ~3], ">u4" if is_swapped else "<u4").tolist()
    return sorted({(word >> rotation | word << 32 - rotation) & _WORD for word in words})


def _word_evidence(
    circuit: Circuit, names: list[str], words: list[list[int]], blocks: list[list[int]]
) -> Evidence:
    parts = [f"{n}[{at}:{at + 4}]" for n in names for at in range(0, len(circuit.wires[n]) // 8, 4)]
    return _evidence(circuit, blocks, [dict.fromkeys(parts, _one_of(w, 32)) for w in words])


def try_words(
    cipher: str,
    files: list[str],
    as_words: bool,
    blocks: list[list[int]],
    seed: int,
    wires: list[str],
    layout: list[int],
) -> Json:
    """Each 32-bit word of the wires is one of the memory's words, in any order."""
    words = [_words(memory, layout) for memory in _memories(files, as_words)]
    return search(_word_evidence(load_cipher(cipher), wires, words, blocks), seed)


def _layouts(circuit: Circuit, memory: bytes, block: list[int]) -> list[tuple[int, int]]:
    """First any in which the memory holds a state word that is public, then the usual ones."""
    known, values = _public(circuit).known, _block_values(circuit, block, 1)
    states = (circuit.wires[name] for name in circuit.state_wires)
    public = {
        int("".join(str(values[x >> 1] ^ x & 1) for x in word), 2)
        for word in states
        if len(word) == 32 and all(known[x >> 1] for x in word)
    }
    every = itertools.product((0, 1), range(32)) if public else ()
    shown = [layout for layout in every if not public.isdisjoint(_words(memory, layout))]
    usual = [(0, rotation) for rotation in (_USUAL_ROTATIONS if public else (0,))]
    return list(dict.fromkeys([*shown, *usual, (1, 0)]))


def plan(cipher: str, files: list[str], as_words: bool, blocks: list[list[int]]) -> list[Json]:
    """The suppositions worth trying, each a task of this module with its own arguments."""
    circuit, memories = load_cipher(cipher), _memories(files, as_words)
    public = _public(circuit)
    names = {word: name for name, word in reversed(list(circuit.wires.items()))}
    secret = [
        name
        for name, word in circuit.wires.items()
        if names[word] == name and not all(public.known[x >> 1] for x in word)
    ]
    states = list(dict.fromkeys(names[circuit.wires[name]] for name in circuit.state_wires))
    states = [name for name in states if name in secret]

    def settles_key(group: Sequence[str]) -> bool:
        known = public.given(x >> 1 for name in group for x in circuit.wires[name]).known
        return all(known[variable] for variable in circuit.key_variables)

    groups = [[name] for name in secret if settles_key([name])]
    groups += (list(pair) for pair in itertools.pairwise(states) if settles_key(pair))
    trials: list[Json] = [
        {"task": "try_stretches", "wires": group, "word": word}
        for group in groups
        for word in (1, 4)
    ]
    words = [_words(memory, (0, 0)) for memory in memories]
    if not all(0 < len(each) <= MAX_OPTIONS for each in words):
        return trials
    runs = [run for n in _STATE_RUNS for run in (states[:n], states[-n:])]
    runs += [states, *(states[at : at + 4] for at in range(1, len(states) - 4))]
    feasible = [
        run
        for run in runs
        if estimate(
            situation_of(_word_evidence(circuit, run, words, blocks[: len(words)]))
        ).hardness
        < math.inf
    ]
    layouts = _layouts(circuit, memories[0], blocks[0])
    return trials + [
        {"task": "try_words", "wires": run, "layout": layout}
        for run in feasible
        for layout in layouts
    ]
