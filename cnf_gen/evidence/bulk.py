"""Millions of observations of the same wires, kept as arrays and simulated in chunks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.lanes import lowest_lane
from sidelock.cnf_gen.circuit.simulate import read, run_forward
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation

Column = NDArray[np.uint8]
"""Observations by bytes, most significant first. A wire's value is in the lowest bits."""

CHUNK = 1 << 16
PLANNED_ROWS = 1024


def slices_of(column: Column, width: int) -> list[int]:
    planes = np.ascontiguousarray(column.T)
    return [
        int.from_bytes(np.packbits(plane & (1 << shift), bitorder="little").tobytes(), "little")
        for plane in planes
        for shift in range(7, -1, -1)
    ][-width:]


def lane_bits(bits: int, lanes: int) -> NDArray[np.uint8]:
    """One slice as an array of zeros and ones."""
    packed = np.frombuffer(bits.to_bytes(-(-lanes // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=lanes, bitorder="little")


def column_of(slices: Sequence[int], lanes: int) -> Column:
    planes = np.zeros((-(-len(slices) // 8), lanes), np.uint8)
    for shift, bits in enumerate(reversed(slices)):
        planes[-1 - shift // 8] |= lane_bits(bits, lanes) << shift % 8
    return planes.T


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
