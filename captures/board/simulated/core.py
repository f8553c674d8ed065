"""What the simulated board encrypts with: a core's netlist, or a cipher's own definition."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from sidelock.captures.board.plan import Bytes
from sidelock.captures.board.settings import Settings
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.cnf_gen.circuit.planes import (
    column_of,
    from_planes,
    planes_of,
    slices_of,
    to_planes,
)
from sidelock.cnf_gen.circuit.simulate import read, run_forward
from sidelock.cnf_gen.netlist import shipped_manifest
from sidelock.cnf_gen.netlist.drive import CoreDriver
from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.manifest import CoreManifest, read_core
from sidelock.cnf_gen.netlist.simulation import (
    PHASES,
    Counts,
    GateSchedule,
    GateSimulation,
    count_ones,
)
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.harness.errors import InputError

if TYPE_CHECKING:
    from sidelock.captures.board.simulated.processor import FirmwareCore

_LANES = 2048  # enough to hide NumPy's cost for a call, while a core's signals take only megabytes


class Widths(NamedTuple):
    key: int
    plaintext: int
    ciphertext: int


class Core(Protocol):
    widths: Widths
    gates: int
    flip_flops: int
    cycles: int

    def encrypt(
        self, keys: Bytes, plaintexts: Bytes, rng: np.random.Generator
    ) -> tuple[Bytes, Counts]:
        """The ciphertexts, and the toggles as encryptions by cycles by PHASES."""


class NetlistCore:
    """Every encryption starts from reset, so a trace does not depend on the one before it."""

    def __init__(self, manifest: CoreManifest, netlist: Netlist) -> None:
        driver = CoreDriver(manifest, netlist)
        result = driver.encrypt().wires[CIPHERTEXT]
        key, plaintext = driver.operands[KEY], driver.operands[PLAINTEXT]
        row_of = {literal: row for row, literal in enumerate((FALSE, TRUE, *key, *plaintext))}
        self._reset, self._driven = (
            [{p: np.array([row_of[bit] for bit in w]) for p, w in ports.items()} for ports in part]
            for part in (driver.reset, driver.cycles)
        )
        self._schedule, self._reads = GateSchedule(netlist), driver.reads
        self.widths = Widths(len(key), len(plaintext), len(result))
        self.cycles = len(self._driven)
        self.gates, self.flip_flops = len(netlist.gates), len(netlist.flip_flops)

    def encrypt(
        self, keys: Bytes, plaintexts: Bytes, rng: np.random.Generator
    ) -> tuple[Bytes, Counts]:
        inputs = np.hstack([keys, plaintexts])
        batches = [self._run(inputs[at : at + _LANES]) for at in range(0, len(inputs), _LANES)]
        ciphertexts, toggles = zip(*batches, strict=True)
        return np.concatenate(ciphertexts), np.concatenate(toggles)

    def _run(self, inputs: Bytes) -> tuple[Bytes, Counts]:
        sources = np.pad(to_planes(inputs), ((2, 0), (0, 0)))
        sources[TRUE] = 0xFF
        simulation = GateSimulation(self._schedule, len(inputs))
        for ports in self._reset:
            simulation.settle({port: sources[rows] for port, rows in ports.items()})
            simulation.clock()
        toggles, result = [], []
        for cycle, ports in enumerate(self._driven):
            toggles.append(simulation.cycle({port: sources[rows] for port, rows in ports.items()}))
            result.append(simulation.read(self._reads.get(cycle, ())))
        counted = np.stack(toggles).transpose(2, 0, 1)
        return from_planes(np.concatenate(result), len(inputs)), counted


class RoundCore:
    """A cipher that has no RTL, as the hardware that would compute one round in each cycle.

    A register holds the round's state wires. The nth signal that a round computes overwrites the
    nth of the round before, and those signals switch in three phases, in the order of their
    definition. All start at 0. Random inputs and shares are drawn anew for each encryption.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        stored: dict[int, Word] = {}
        computed: dict[int, list[int]] = {}
        for name in circuit.state_wires:
            number = circuit.wire_rounds[name]
            stored[number] = stored.get(number, ()) + circuit.wires[name]
        for node in circuit.nodes:
            computed.setdefault(node.round, []).extend(2 * output for output in node.outputs)
        self._rounds = [
            (stored.get(number, ()), tuple(computed.get(number, ())))
            for number in sorted({*stored, *computed})
        ]
        self.widths = Widths(*(len(circuit.wires[name]) for name in (KEY, PLAINTEXT, CIPHERTEXT)))
        self.cycles = len(self._rounds)
        self.flip_flops = max(map(len, stored.values()), default=0)
        self.gates = max(map(len, computed.values()), default=0)
        if not self.gates:
            raise InputError("computes nothing", place="`core`")

    def encrypt(
        self, keys: Bytes, plaintexts: Bytes, rng: np.random.Generator
    ) -> tuple[Bytes, Counts]:
        circuit, lanes = self._circuit, len(keys)
        ones, size = (1 << lanes) - 1, -(-lanes // 8)
        inputs: dict[int, int] = {}
        for name, word in circuit.inputs.items():
            given = {KEY: keys, PLAINTEXT: plaintexts}.get(name)
            if given is None:
                given = rng.integers(256, size=(lanes, -(-len(word) // 8)), dtype=np.uint8)
            slices = zip(word, slices_of(given, len(word)), strict=True)
            inputs |= {literal >> 1: bits for literal, bits in slices if literal > TRUE}
        values = run_forward(circuit, inputs, ones)

        signals = np.zeros((self.flip_flops + self.gates, size), np.uint8)
        ends = [self.flip_flops + self.gates * phase // (PHASES - 1) for phase in range(PHASES - 1)]
        toggles = []
        for words in self._rounds:
            changes = signals.copy()
            for start, word in zip((0, self.flip_flops), words, strict=True):
                signals[start : start + len(word)] = planes_of(read(values, word, ones), lanes)
            changes ^= signals
            toggles.append([count_ones(part, lanes) for part in np.split(changes, ends)])
        ciphertexts = column_of(read(values, circuit.wires[CIPHERTEXT], ones), lanes)
        return ciphertexts, np.array(toggles).transpose(2, 0, 1)


def core_of(settings: Settings) -> Core:
    if settings.firmware:
        return firmware_core(settings)
    return simulated_core(settings.core or "", *(settings.parameters or {}).items())


@cache
def firmware_core(settings: Settings) -> "FirmwareCore":
    from sidelock.captures.board.simulated.processor import FirmwareCore

    return FirmwareCore(settings)


@cache
def simulated_core(name: str, *overrides: tuple[str, int]) -> Core:
    """A shipped core by its name, or the user's by its file, with some parameters changed."""
    path = shipped_manifest(name) or Path(name)
    if path.suffix.lower() == ".py":
        return RoundCore(load_cipher(name))
    manifest, sources = read_core(path)
    try:
        parameters = manifest.parameters | dict(overrides)
        netlist = synthesise(sources, manifest.top, parameters, manifest.defines)
        return NetlistCore(manifest, netlist)
    except InputError as error:
        raise error.at(path) from None
