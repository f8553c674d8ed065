"""The engine's RTL with real AES, against the scheme's model on `cryptography`'s AES-GCM."""

import random
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import pytest
from rtl_props.benches import RTL, run_bench

from sidelock.proofs.schemes.chip import AlarmError
from sidelock.proofs.schemes.real import RealChip, to_bytes, to_words
from sidelock.proofs.schemes.shipped.gcm_tree import KEY, GcmTree, Place, Shape

Event = tuple[str | int, ...]
ATTACKS = ("spoof data", "spoof tag", "splice", "splice tag", "replay", "replay data", "roll back")


class Sealed(NamedTuple):
    ciphertext: bytes
    tag: bytes


class Scenario:
    """Drives the model, and is its memory. Records the bench's stimulus and what it must print."""

    def __init__(self, shape: Shape, seed: int) -> None:
        self.shape, self.random = shape, random.Random(seed)
        self.stimulus: list[str] = []
        self.expected: list[Event] = []

    def reset(self) -> None:
        key = self.random.randbytes(16)
        self.stimulus.append(f"K {key.hex()} 0")
        self.chip = RealChip(self, {KEY: key})
        self.engine = GcmTree(self.chip, self.shape)
        self.history: dict[Place, list[Sealed]] = defaultdict(list)
        self.truth: dict[int, bytes] = {}

    def read(self, place: Place, count: int) -> list[int]:
        sealed = self.history[place][-1]
        self.expected.append(("fetch", self._address(place)))
        self.stimulus.append(f"M {sealed.ciphertext.hex()} {sealed.tag.hex()}")
        return to_words(b"".join(sealed))

    def write(self, place: Place, words: list[int]) -> None:
        assert not self.chip.pad_reuse
        sealed = Sealed(to_bytes(words[:-1]), to_bytes(words[-1:]))
        self.history[place].append(sealed)
        self.expected.append(("store", self._address(place), *map(int.from_bytes, sealed)))

    def _address(self, place: Place) -> int:
        return place.level * self.shape.lines + place.line

    def load(self, address: int) -> bool:
        def act() -> None:
            data = to_bytes(self.engine.load(address))
            assert data == self.truth.get(address, bytes(16 * self.shape.blocks))
            self.expected.append(("data", int.from_bytes(data)))

        return self._request(f"R {address:x} 0", act)

    def store(self, address: int) -> bool:
        data = self.random.randbytes(16 * self.shape.blocks)
        self.truth[address] = data
        return self._request(
            f"W {address:x} {data.hex()}", lambda: self.engine.store(address, to_words(data))
        )

    def _request(self, line: str, act: Callable[[], None]) -> bool:
        self.stimulus.append(line)
        try:
            act()
        except AlarmError:
            self.expected.append(("alarm",))
        return not self.chip.alarmed

    def honest_traffic(self, requests: int) -> None:
        addresses = [self.random.randrange(self.shape.lines) for _ in range(3)]
        addresses += [address ^ 1 for address in addresses] + [0, self.shape.lines - 1]
        for _ in range(requests):
            assert self.random.choice([self.load, self.store])(self.random.choice(addresses))

    def attack(self, kind: str, level: int) -> None:
        """Tamper with one line on a victim's path. The next request must raise a lasting alarm."""
        victim = self.random.randrange(self.shape.lines)
        neighbour = victim ^ self.shape.arity**level
        # Both lines end on the same counter, so that only their places tell them apart.
        assert all(self.store(address) for address in (victim, neighbour, neighbour, victim))
        path = self.shape.path(victim)
        *_, old, now = self.history[path[level]]
        other = self.history[self.shape.path(neighbour)[level]][-1]
        if kind == "roll back":  # consistently: a node's counters with all that they cover
            for place in path[:level]:
                self.history[place].append(self.history[place][-2])
        forged = {
            "spoof data": now._replace(ciphertext=self._flip(now.ciphertext)),
            "spoof tag": now._replace(tag=self._flip(now.tag)),
            "splice": other,
            "splice tag": now._replace(tag=other.tag),
            "replay data": now._replace(ciphertext=old.ciphertext),
        }
        self.history[path[level]].append(forged.get(kind, old))
        assert not self.random.choice([self.load, self.store] if level else [self.load])(victim)
        assert not self.store(neighbour)
        assert not self.load(neighbour)

    def _flip(self, value: bytes) -> bytes:
        bit = 1 << self.random.randrange(8 * len(value))
        return (int.from_bytes(value) ^ bit).to_bytes(len(value))

    def simulate(self, folder: Path, *, verilator: bool = False, stalls: int = 1) -> list[Event]:
        shutil.copy(RTL / "gcm_tree" / "gcm_tree.sv", folder)  # the bench includes it
        parameters = {name.upper(): value for name, value in asdict(self.shape).items()}
        results = run_bench(
            folder,
            "gcm_tree_bench",
            self.stimulus,
            verilator=verilator,
            STALLS=stalls,
            **parameters,
        )
        return [(name, *(int(field, 16) for field in fields)) for name, *fields in results]


def every_attack(shape: Shape, seed: int, requests: int) -> Scenario:
    scenario = Scenario(shape, seed)
    for level in range(shape.levels + 1):
        for kind in ATTACKS:
            scenario.reset()
            scenario.honest_traffic(requests)
            scenario.attack(kind, level)
    return scenario


@pytest.mark.parametrize("levels", [0, 1, 2, 4])
def test_model_returns_what_was_written_and_catches_every_attack(levels: int) -> None:
    scenario = every_attack(Shape(levels=levels), seed=levels, requests=30)
    assert scenario.expected.count(("alarm",)) == 3 * len(ATTACKS) * (levels + 1)


@pytest.mark.slow
def test_default_engine_equals_the_model_under_every_attack(tmp_path: Path) -> None:
    scenario = every_attack(Shape(), seed=1, requests=25)
    assert scenario.simulate(tmp_path, verilator=True) == scenario.expected


@pytest.mark.parametrize(
    "shape", [Shape(1, 0, 2, 8), Shape(2, 3, 4, 33)], ids=["no tree", "three levels"]
)
def test_other_shapes_equal_the_model(tmp_path: Path, shape: Shape) -> None:
    scenario = Scenario(shape, seed=2)
    scenario.reset()
    scenario.honest_traffic(4)
    scenario.attack("roll back", shape.levels)
    assert scenario.simulate(tmp_path) == scenario.expected


def test_exhausted_counter_raises_the_alarm_before_anything_is_written(tmp_path: Path) -> None:
    scenario = Scenario(Shape(blocks=1, levels=1, arity=2, counter_bits=2), seed=3)
    scenario.reset()
    # Lines 0 and 1 share a counter in the root, which runs out before either's own.
    assert [scenario.store(address) for address in (0, 1, 2, 0)] == [True] * 4
    assert scenario.load(0)
    assert not scenario.store(1)
    assert not scenario.load(2)
    assert scenario.expected[-3:] == [("fetch", 4), ("alarm",), ("alarm",)]
    assert scenario.simulate(tmp_path) == scenario.expected


def test_a_request_costs_little_more_than_its_gcm_operations(tmp_path: Path) -> None:
    scenario = Scenario(Shape(), seed=4)
    scenario.reset()
    assert all((scenario.store(5), scenario.store(5), scenario.load(5)))
    events = scenario.simulate(tmp_path, stalls=0)
    assert [event for event in events if event[0] != "cycles"] == scenario.expected
    _, write, read = (event[1] for event in events if event[0] == "cycles")
    # At most 40 cycles for each line through GCM, and 4 of the engine's own.
    assert int(read) <= 3 * 44
    assert int(write) <= 5 * 44
