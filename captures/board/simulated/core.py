"""A core's netlist, run through encryptions as its manifest says."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from sidelock.captures.board.plan import Bytes
from sidelock.captures.board.settings import Settings
from sidelock.captures.board.simulated.toggles import (
    Counts,
    Schedule,
    Simulation,
    from_slices,
    to_slices,
)
from sidelock.cnf_gen.circuit import KEY, PLAINTEXT
from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.cnf_gen.netlist import shipped_manifest
from sidelock.cnf_gen.netlist.drive import Driver
from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.manifest import Manifest, read_core
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.cnf_gen.netlist.unroll import Unroller
from sidelock.harness.errors import InputError

_LANES = 2048


class _RecordingUnroller(Unroller):
    def __init__(self, netlist: Netlist, builder: CircuitBuilder) -> None:
        super().__init__(netlist, builder)
        self.driven: list[Mapping[str, Word]] = []

    def clock(self, inputs: Mapping[str, Word]) -> None:
        self.driven.append(inputs)
        super().clock(inputs)


class _Stimulus(Driver):
    """One encryption on symbols, kept as what each cycle drives and what it reads."""

    def __init__(self, manifest: Manifest, netlist: Netlist) -> None:
        super().__init__(manifest, netlist)
        self._unroller = self._recorder = _RecordingUnroller(netlist, self._builder)
        self.reads: dict[int, Word] = defaultdict(tuple)
        self.encrypt()
        self.key, self.plaintext = self._secrets[KEY], self._secrets[PLAINTEXT]
        self.driven = self._recorder.driven
        self.reset_cycles = len(self.driven) - self._recorder.cycle

    def _result(self, text: str) -> Word:
        name, part = self._select(text, self._netlist.wires, "wire")
        self.reads[len(self._recorder.driven) - 1] += self._netlist.wires[name][part]
        return super()._result(text)


class Core:
    """Every encryption starts from reset, so a trace does not depend on the one before it."""

    def __init__(self, manifest: Manifest, netlist: Netlist) -> None:
        stimulus = _Stimulus(manifest, netlist)
        self._schedule = Schedule(netlist)
        self._reads, self._reset_cycles = dict(stimulus.reads), stimulus.reset_cycles
        sources = (FALSE, TRUE, *stimulus.key, *stimulus.plaintext)
        row_of = {literal: row for row, literal in enumerate(sources)}
        self._driven = [
            {port: np.array([row_of[bit] for bit in word]) for port, word in inputs.items()}
            for inputs in stimulus.driven
        ]
        self.widths = (
            len(stimulus.key),
            len(stimulus.plaintext),
            len(sum(self._reads.values(), ())),
        )
        """Bits of the key, the plaintext and the ciphertext."""
        self.cycles = len(self._driven) - self._reset_cycles
        self.gates, self.flip_flops = len(netlist.gates), len(netlist.flip_flops)

    def encrypt(self, keys: Bytes, plaintexts: Bytes) -> tuple[Bytes, Counts]:
        """The ciphertexts, and the toggles as encryptions by cycles by PHASES."""
        inputs = np.hstack([keys, plaintexts])
        batches = [self._run(inputs[at : at + _LANES]) for at in range(0, len(inputs), _LANES)]
        ciphertexts, toggles = zip(*batches, strict=True)
        return np.concatenate(ciphertexts), np.concatenate(toggles)

    def _run(self, inputs: Bytes) -> tuple[Bytes, Counts]:
        sources = np.pad(to_slices(inputs), ((2, 0), (0, 0)))
        sources[TRUE] = 0xFF
        simulation = Simulation(self._schedule, len(inputs))
        toggles, result = [], []
        for cycle, ports in enumerate(self._driven):
            toggles.append(simulation.cycle({port: sources[rows] for port, rows in ports.items()}))
            result.append(simulation.read(self._reads.get(cycle, ())))
        counted = np.stack(toggles[self._reset_cycles :]).transpose(2, 0, 1)
        return from_slices(np.concatenate(result), len(inputs)), counted


def core_of(settings: Settings) -> Core:
    return simulated_core(settings.core or "", *(settings.parameters or {}).items())


@cache
def simulated_core(name: str, *overrides: tuple[str, int]) -> Core:
    """A shipped core by its name, or the user's by its manifest, with some parameters changed."""
    path = shipped_manifest(name) or Path(name)
    manifest, sources = read_core(path)
    try:
        parameters = manifest.parameters | dict(overrides)
        netlist = synthesise(sources, manifest.top, parameters, manifest.defines)
        return Core(manifest, netlist)
    except InputError as error:
        raise error.at(path) from None
