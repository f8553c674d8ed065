"""Millions of observations of the same wires, kept as arrays and simulated in chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.lanes import lowest_lane
from sidelock.cnf_gen.circuit.planes import Column, slices_of
from sidelock.cnf_gen.circuit.simulate import read, run_forward
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation

CHUNK = 1 << 16  # rows simulated at once, which keeps memory flat
PLANNED_ROWS = 1024  # listed one by one: more than a search samples


@dataclass(frozen=True, eq=False)
class Bulk:
    """Every observation has its plaintext, which is the circuit's only data input."""

    circuit: Circuit
    columns: Mapping[str, Column]

    def __len__(self) -> int:
        return len(self.columns[PLAINTEXT])

    def observation(self, row: int) -> Observation:
        wires = {}
        for name, column in self.columns.items():
            mask = self.circuit.significant_bits(name)
            wires[name] = Bits(int.from_bytes(column[row].tobytes()) & mask, mask)
        return Observation(row + 1, wires)

    def evidence(self) -> Evidence:
        first = [self.observation(row) for row in range(min(len(self), PLANNED_ROWS))]
        return Evidence(self.circuit, first, self if len(self) > PLANNED_ROWS else None)

    def distinct(self) -> "Bulk":
        """The first observation of each plaintext."""
        texts = np.ascontiguousarray(self.columns[PLAINTEXT])
        _, rows = np.unique(texts.view(f"V{texts.shape[1]}"), return_index=True)
        rows.sort()
        return Bulk(self.circuit, {name: column[rows] for name, column in self.columns.items()})

    def chunks(self) -> Iterator[tuple[dict[str, list[int]], int]]:
        """The slices of each wire, and their mask of lanes."""
        for start in range(0, len(self), CHUNK):
            wires = {
                name: slices_of(column[start : start + CHUNK], len(self.circuit.wire(name)))
                for name, column in self.columns.items()
            }
            yield wires, (1 << min(CHUNK, len(self) - start)) - 1

    def objection(self, key: Mapping[int, int]) -> list[Observation]:
        """An observation that forward simulation under the key does not reproduce, if any."""
        circuit = self.circuit
        for at, (wires, ones) in enumerate(self.chunks()):
            inputs = dict(zip(circuit.data_inputs, wires[PLAINTEXT], strict=True))
            values = run_forward(circuit, inputs | {v: b * ones for v, b in key.items()}, ones)
            failed = 0
            for name, seen in wires.items():
                mask, actual = (
                    circuit.significant_bits(name),
                    read(values, circuit.wire(name), ones),
                )
                for shift in range(len(seen)):
                    if mask >> shift & 1:
                        failed |= seen[-1 - shift] ^ actual[-1 - shift]
            if failed:
                return [self.observation(at * CHUNK + lowest_lane(failed))]
        return []
