"""States that the design does reach, from random runs side by side.

Uniform inputs would never repeat an address or guess a tag, so in most runs only the lowest bit or
two of each word vary, and each run has its own leaning for each input. A run that breaks an
assumption stays where it was and draws again, or takes over another run's state.

A design may first spend hundreds of cycles on clearing a RAM. Some register then flips in every
cycle of every run. Those cycles come on top, and most runs later start again from the end of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sidelock.cnf_gen.circuit.planes import Planes, from_planes, lane_bits, slices_of
from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.simulation import GateSchedule, GateSimulation
from sidelock.proofs.invariants.logic import Substitution
from sidelock.proofs.invariants.system import System

_LANES, _CYCLES = 1024, 192
"""Enough for each run to finish a dozen requests, in about a second."""
_BYTES = _LANES // 8
_RESTART, _TAKE_OVER, _LEANING = 6, 2, 3
"""Each happens once in two to this power."""
_RESET_CYCLES = 3
"""In which reset may flip a register in every run."""
_MOST_STARTING_CYCLES = 600
"""A counter that never stops looks the same, and costs this many."""
_STARTING_BYTES = 8
"""Of lanes that are kept of each such cycle, in which they are much alike."""
_LEAST_IN_STEP = 32
"""Fewer runs might agree by chance."""


@dataclass(frozen=True)
class Samples:
    values: Planes
    """Each observed signal, in each state after the first."""
    seen: Planes
    """One row: which of those count, since the assumptions and assertions held."""
    failures: Planes
    """One row: in which of them an assertion failed."""
    first_failure: int | None
    """An upper bound on the cycle of one."""
    failed: list[str]
    """The assertions that did, the earliest first."""


def sample(
    system: System, now: Substitution, observed: Sequence[int], ranks: Mapping[int, int]
) -> Samples:
    """`ranks` has the position of each variable in its field."""
    gates, random = system.gates, np.random.default_rng(0)
    cone = system.influence(now, list(observed))
    stored = [each for each in cone if each in system.registers]
    inputs = [each for each in cone if each not in system.registers and each not in gates.driver]
    ports = {"stored": tuple(2 * v for v in stored), "inputs": tuple(2 * v for v in inputs)}
    logic = [gates.driver[each] for each in cone if each in gates.driver]
    schedule = GateSchedule(Netlist("", gates.variables, logic, [], None, ports, {}, [], {}))
    simulation = GateSimulation(schedule, _LANES)
    following = tuple(now(system.registers[each].next) for each in stored)
    watched, assertions = tuple(map(now, observed)), tuple(map(now, system.assertions.values()))

    def rarely(power: int, rows: int = 1) -> Planes:
        draws = np.frombuffer(random.bytes(power * rows * _BYTES), np.uint8)
        result: Planes = np.bitwise_and.reduce(draws.reshape(power, rows, _BYTES), axis=0)
        return result

    wide = rarely(3)[0]
    varying = np.stack([np.full(_BYTES, 0xFF, np.uint8), wide | rarely(1)[0], wide])

    def masks(variables: list[int]) -> Planes:
        rows = [min(ranks.get(each, 0), len(varying) - 1) for each in variables]
        return np.asarray(varying[rows])

    initial = [system.registers[each].initial for each in stored]
    unknown = masks(stored) * np.array([each is None for each in initial], np.uint8)[:, None]
    ones = np.array([0xFF * (each == 1) for each in initial], np.uint8)[:, None]
    # Some runs clear all that they may, as an assumption that two copies start alike needs.
    is_constant = [2 * each == system.registers[each].next for each in stored]
    unknown &= ~rarely(2) | 0xFF * np.array(is_constant, np.uint8)[:, None]
    leans, upward, free = rarely(1, len(inputs)), rarely(1, len(inputs)), masks(inputs)

    state, started = ones | unknown & rarely(1, len(stored)), np.zeros(_BYTES, np.uint8)
    values, seen, failures = [], [], []
    first_failure, failed = None, list[str]()
    ready, ready_started = None, started
    cycle = start = 0
    while ready is None or cycle < start + _CYCLES:
        drawn = _where(leans, rarely(_LEANING, len(inputs)) ^ upward, rarely(1, len(inputs)))
        simulation.settle({"stored": state, "inputs": drawn & free})
        allowed = simulation.read((now(system.assumed),))[0]
        broken = allowed & ~simulation.read(assertions)
        failing = np.bitwise_or.reduce(broken, axis=0)
        if failing.any():
            first_failure = cycle if first_failure is None else first_failure
            rows = zip(system.assertions, broken, strict=True)
            failed += [name for name, row in rows if row.any() and name not in failed]
        kept = slice(_STARTING_BYTES if ready is None and cycle > 1 else None)
        values.append(simulation.read(watched)[:, kept].copy())
        seen.append((allowed & started & ~failing)[kept])
        failures.append(failing[kept])

        before, running, cycle = state, allowed & started, cycle + 1
        state, started = _where(allowed, simulation.read(following), state), started | allowed
        stuck, shift = ~allowed & rarely(_TAKE_OVER)[0], int(random.integers(1, _BYTES))
        state = _where(stuck, np.roll(state, shift, axis=1), state)
        started = _where(stuck, np.roll(started, shift), started)
        if ready is None:
            if cycle < _RESET_CYCLES or (
                cycle < _MOST_STARTING_CYCLES and _moves(before, state, running)
            ):
                continue
            ready, ready_started, start = state, started, cycle
        again = rarely(_RESTART)[0]
        resumes = ~rarely(2)[0] if start > _RESET_CYCLES else np.zeros_like(again)
        fresh = _where(resumes, ready, ones | unknown & rarely(1, len(stored)))
        state = _where(again, fresh, state)
        started = _where(again, resumes & ready_started, started)
    return Samples(np.hstack(values), np.hstack(seen), np.hstack(failures), first_failure, failed)


def _moves(before: Planes, after: Planes, lanes: Planes) -> bool:
    """Whether some register flips in all of these lanes, as a counter's lowest bit does."""
    if np.unpackbits(lanes).sum() < _LEAST_IN_STEP:
        return False
    return bool((((before ^ after) & lanes) == lanes).all(axis=1).any())


def _where(mask: Planes, chosen: Planes, other: Planes) -> Planes:
    return other ^ (other ^ chosen) & mask


def distinct(values: Planes, among: Planes) -> Planes:
    """One little-endian row for each distinct column that `among` marks, in a fixed order."""
    marked = lane_bits(among[None], 8 * len(among))[0].astype(bool)
    columns = from_planes(values[::-1], len(marked))[marked, ::-1]
    rows = np.ascontiguousarray(columns).view(f"V{columns.shape[1]}")
    return np.asarray(np.unique(rows).view(np.uint8).reshape(-1, columns.shape[1]))


def as_sets(samples: Samples, rows: Sequence[int]) -> tuple[list[int], int]:
    """For each of these signals, the distinct states in which it is high; and all the states."""
    if not rows:
        return [], int(samples.seen.any())
    states = distinct(samples.values[list(rows)], samples.seen)
    return slices_of(states[:, ::-1], len(rows))[::-1], (1 << len(states)) - 1
