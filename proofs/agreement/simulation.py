"""An engine's gates with real AES, behind its model's methods, so that attacks run on either."""

import random
from collections.abc import Callable, Sequence
from typing import Any

from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.simulation import SingleRun
from sidelock.proofs.agreement.ports import ALARM, CHANNELS, REGION_BITS, RESET
from sidelock.proofs.schemes.chip import WORD_BITS, Chip, Word, join, split
from sidelock.proofs.schemes.contracts import drive
from sidelock.proofs.schemes.real import as_int
from sidelock.proofs.schemes.symbolic import Read, SymbolicChip, Write

_MAX_CYCLES = 100_000


class HangError(Exception):
    """The engine never became idle."""


def place_sizes(build: Callable[..., Any]) -> dict[str, int]:
    """The words in a place of each region, as the model reads and writes them."""
    chip = SymbolicChip()
    driver = drive(build(chip))
    for operation in driver.round_trip():
        driver.perform(operation, chip.input)
    accesses: list[Any] = [event for event in chip.events if isinstance(event, Read | Write)]
    return {event.place[0]: len(event.words) for event in accesses}


class SimulatedEngine:
    """It uses the chip only as its memory and its alarm. Its keys come from `rng`."""

    def __init__(
        self,
        chip: Chip,
        netlist: Netlist,
        regions: Sequence[tuple[str, int]],
        rng: random.Random,
    ) -> None:
        """`regions` has the name of each, and the words in one of its places."""
        self._chip, self._regions, self._rng = chip, regions, rng
        self._gates = SingleRun(netlist)
        self._channels = [each for each in CHANNELS.values() if each[0] in netlist.wires]
        ports = [name for own, other, moved in self._channels for name in (own, other, *moved)]
        self.widths = {name: len(netlist.wires[name]) for name in (RESET, *ports, ALARM)}
        self.lines = 1 << self.widths["cpu_req_addr_i"]
        self.words = self.widths["cpu_req_data_i"] // WORD_BITS
        self.cycles: list[dict[str, int]] = []
        """The ports in each cycle so far."""
        self._written: list[Word] = []
        self._fetched: list[Word] = []
        self._gates.settle({RESET: 1})
        self._gates.clock()
        self._serve({"key_valid_i": 1, "key_i": rng.getrandbits(self.widths["key_i"])})

    def load(self, line: int) -> list[Word]:
        return list(split(self._serve({"cpu_req_valid_i": 1, "cpu_req_addr_i": line}), self.words))

    def store(self, line: int, data: Sequence[Word]) -> None:
        request = {"cpu_req_valid_i": 1, "cpu_req_write_i": 1, "cpu_req_addr_i": line}
        self._serve(request | {"cpu_req_data_i": join(map(as_int, data))})

    def _serve(self, first: dict[str, int]) -> int:
        """Run from these inputs to the next idle cycle. Returns the data released, if any."""
        inputs, released = first, 0
        for cycle in range(_MAX_CYCLES):
            inputs |= {"cpu_rsp_ready_i": 1, "mem_req_ready_i": 1, "random_valid_i": 1}
            self._gates.settle(inputs | {"random_i": self._rng.getrandbits(WORD_BITS)})
            ports = {name: self._gates.read(name) for name in self.widths}
            if cycle and ports["cpu_req_ready_o"]:
                return released
            self.cycles.append(ports)
            if ports[ALARM]:
                self._chip.alarm()
            if ports["cpu_rsp_valid_o"]:
                released = ports["cpu_rsp_data_o"]
            if ports["mem_rsp_ready_o"] or not inputs.get("mem_rsp_valid_i"):
                inputs = self._access(ports) if ports["mem_req_valid_o"] else {}
            self._gates.clock()
        raise HangError

    def _access(self, ports: dict[str, int]) -> dict[str, int]:
        """Gather single words into the model's places. Returns the inputs that answer a read."""
        offsets = 1 << self.widths["mem_req_addr_o"] - REGION_BITS
        region, offset = divmod(ports["mem_req_addr_o"], offsets)
        name, size = self._regions[region]
        index, at = divmod(offset, size)
        if ports["mem_req_write_o"]:
            self._written[at:] = [ports["mem_req_data_o"]]
            if at == size - 1:
                self._chip.write((name, index), self._written)
            return {}
        if at == 0:
            self._fetched = self._chip.read((name, index), size)
        return {"mem_rsp_valid_i": 1, "mem_rsp_data_i": as_int(self._fetched[at])}
