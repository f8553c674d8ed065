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
from sidelock.cnf_gen.netlist.outline import Outline
from sidelock.cnf_gen.netlist.simulation import PHASES, Counts, count_ones
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.harness.errors import InputError

if TYPE_CHECKING:
    from sidelock.captures.board.simulated.processor import FirmwareCore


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
    """Every encryption starts from reset, so a trace does not depend on the one before it.

    Each has a new sharing and new random bits, or without `randomness` zeros for all of them.
    """

    def __init__(
        self, manifest: CoreManifest, netlist: Netlist, glitches: bool, randomness: bool
    ) -> None:
        from sidelock.captures.board.simulated.switching import SwitchingCounter

        driver = CoreDriver(manifest, netlist, Outline(netlist) if manifest.is_masked else None)
        result = driver.run()
        key, plaintext = driver.operands[KEY], driver.operands[PLAINTEXT]
        # The sources: constants, operands, the last share of each sharing, and all that is random.
        given = [FALSE, TRUE, *key, *plaintext]
        given += (bit for shares in driver.shares.values() for bit in shares[-1])
        masks = [word for shares in driver.shares.values() for word in shares[:-1]]
        drawn = [bit for word in (*masks, *driver.random, driver.held) for bit in word]
        row_of = {literal: row for row, literal in enumerate((*given, *drawn))}

        def rows(word: Word) -> list[int]:
            return [row_of[bit] for bit in word]

        self._sharings = [
            (rows(shares[-1]), np.array([*map(rows, (driver.operands[name], *shares[:-1]))]))
            for name, shares in driver.shares.items()
        ]
        self._given, self._drawn, self._randomness = len(given), len(drawn), randomness
        # Without a warm-up, shares flow in during the reset, and may meet then and never again.
        self._unseen = 0 if manifest.shares and not manifest.warm_up else len(driver.reset)
        stimulus = [
            {port: rows(word) for port, word in ports.items()}
            for ports in (*driver.reset, *driver.cycles)
        ]
        sums = [
            [(len(driver.reset) + cycle, signal) for signal in signals]
            for cycle, shares in driver.reads
            for signals in zip(*shares, strict=True)
        ]
        self._sums = np.cumsum([0, *map(len, sums[:-1])])
        reads = [read for terms in sums for read in terms]
        self._counter = SwitchingCounter(netlist, stimulus, reads, glitches)
        self.widths = Widths(len(key), len(plaintext), len(result))
        self.cycles = len(stimulus) - self._unseen
        self.gates, self.flip_flops = len(netlist.gates), len(netlist.flip_flops)

    def encrypt(
        self, keys: Bytes, plaintexts: Bytes, rng: np.random.Generator
    ) -> tuple[Bytes, Counts]:
        from sidelock.captures.board.simulated.switching import LANES

        inputs, runs = np.hstack([keys, plaintexts]), len(keys)
        operands = to_planes(np.pad(inputs, ((0, -runs % LANES), (0, 0))))
        sources = np.zeros((self._given + self._drawn, LANES // 8), np.uint8)
        sources[TRUE] = 0xFF
        drawn = sources[self._given :].reshape(-1).view(np.uint64)
        results, toggles = [], []
        for planes in np.hsplit(operands, -(-runs // LANES)):
            sources[2 : 2 + len(planes)] = planes
            if self._randomness and self._drawn:
                drawn[:] = rng.bit_generator.random_raw(len(drawn))
            for last, others in self._sharings:
                sources[last] = np.bitwise_xor.reduce(sources[others])
            read, counted = self._counter.run(sources)
            results.append(np.bitwise_xor.reduceat(read, self._sums))
            toggles.append(counted[:, self._unseen :])
        return from_planes(np.hstack(results), runs), np.concatenate(toggles)[:runs]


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
    return simulated_core(
        settings.core or "",
        *(settings.parameters or {}).items(),
        mutant=settings.mutant,
        glitches=bool(settings.glitches),
        randomness=settings.randomness is not False,
    )


@cache
def firmware_core(settings: Settings) -> "FirmwareCore":
    from sidelock.captures.board.simulated.processor import FirmwareCore

    return FirmwareCore(settings)


@cache
def simulated_core(
    name: str,
    *overrides: tuple[str, int],
    mutant: str | None = None,
    glitches: bool = False,
    randomness: bool = True,
) -> Core:
    """A shipped core by its name, or the user's by its file, with some parameters changed."""
    path = shipped_manifest(name) or Path(name)
    if path.suffix.lower() == ".py":
        return RoundCore(load_cipher(name))
    manifest, sources = read_core(path, mutant)
    try:
        parameters = manifest.parameters | dict(overrides)
        netlist = synthesise(sources, manifest.top, parameters, manifest.defines)
        return NetlistCore(manifest, netlist, glitches, randomness)
    except InputError as error:
        raise error.at(path) from None
