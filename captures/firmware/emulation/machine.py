"""Running a target's functions in Unicorn. Nothing of the target runs anywhere else."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import unicorn
from numpy.typing import NDArray

from sidelock.captures.firmware.calls import MAX_ARGUMENTS, Argument, Call, Stub, parse_ram
from sidelock.captures.firmware.emulation.events import Words
from sidelock.captures.firmware.emulation.memory import PAGE, STACK_BYTES, Memory
from sidelock.captures.firmware.emulation.recorder import Recorder
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import CALL, Calls
from sidelock.harness.errors import InputError

_unicorn: Any = unicorn  # its classes are not exported to type checkers
_ACCESSES = {
    unicorn.UC_MEM_READ_UNMAPPED: "reads unmapped address",
    unicorn.UC_MEM_WRITE_UNMAPPED: "writes unmapped address",
    unicorn.UC_MEM_FETCH_UNMAPPED: "jumps to unmapped address",
    unicorn.UC_MEM_WRITE_PROT: "writes read-only address",
    unicorn.UC_MEM_FETCH_PROT: "jumps to data at",
}


@dataclass(frozen=True)
class StageTrace:
    """One stage of one run, and the state that it left."""

    events: Words
    memory: NDArray[np.uint8]
    registers: Words
    instructions: int
    clock: int


@dataclass(frozen=True)
class Execution:
    output: bytes
    traces: dict[str, StageTrace]


class Machine:
    """Every run starts from the image as loaded. Start-up code is not run."""

    def __init__(self, image: Image, target: Calls) -> None:
        self.image, self.target = image, target
        architecture = self._architecture = image.architecture
        family, modes, cpu = architecture.unicorn
        constants = vars(unicorn) | vars(getattr(unicorn, f"{family.lower()}_const"))
        prefix = f"UC_{family}_REG_"
        mode = sum(constants[f"UC_MODE_{name}"] for name in modes)
        model = constants[f"UC_CPU_{cpu}"] if cpu else None
        self._engine = _unicorn.Uc(constants[f"UC_ARCH_{family}"], mode, model)
        self.register_names = (*architecture.registers, *architecture.float_registers)
        self._ids = [constants[prefix + name.upper()] for name in self.register_names]
        self._pc_id, self._sp_id = constants[prefix + "PC"], self._ids[architecture.stack_pointer]
        self.memory = Memory(self._engine, image, parse_ram(target.ram), target.buffers)
        general = self._ids[: len(architecture.registers)]
        self._recorder = Recorder(self._engine, general, self._sp_id, target.max_instructions)
        for symbol in image.symbols:
            if symbol.name == "__global_pointer$":
                self._engine.reg_write(constants[prefix + "GP"], symbol.address)
        self._at_reset = self._engine.context_save()
        self._calls = {
            stage: [(call, image.code_address(call.function), self._values(call)) for call in calls]
            for stage, calls in target.stages.items()
        }
        self._random = random.Random(0)
        self._fault: tuple[int, int] | None = None
        self.stubs_called: set[Stub] = set()
        self._engine.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_fault)
        for stub in target.replaced:
            address = image.code_address(stub.function)
            self._engine.hook_add(unicorn.UC_HOOK_CODE, self._on_stub, stub, address, address)

    @property
    def uses_randomness(self) -> bool:
        return any(stub.result is None or stub.buffer is not None for stub in self.stubs_called)

    def _values(self, call: Call) -> list[int]:
        return [self._value(argument) & 0xFFFFFFFF for argument in call.arguments]

    def _value(self, argument: Argument) -> int:
        if argument.base is None:
            return argument.offset
        if argument.base in self.memory.buffers:
            return self.memory.buffers[argument.base].start + argument.offset
        address = self.image.address_of(argument.base[1:])
        symbol = self.image.symbol_at(address)
        is_code = bool(symbol and symbol.is_function)
        return address + argument.offset | (self._architecture.code_bit if is_code else 0)

    def run(
        self,
        key: bytes,
        block: bytes,
        randomness: int = 0,
        *,
        detailed: bool = False,
        periods: Mapping[str, int] | None = None,
        fetches: bool = False,
    ) -> Execution:
        """Every stage in turn, on buffers in the target's own byte order.

        `randomness` seeds the random stubs, and `periods` sets each stage's interrupts.
        """
        engine, buffers = self._engine, self.memory.buffers
        self._random.seed(randomness)
        self.memory.reset()
        engine.context_restore(self._at_reset)
        engine.mem_write(buffers["key"].start, key)
        traces, output = {}, b""
        for stage, calls in self._calls.items():
            if stage == CALL:
                for name in ("in", "inout"):
                    engine.mem_write(buffers[name].start, block)
            self._recorder.start(detailed, periods[stage] if periods else 0, fetches)
            for call in calls:
                self._call(*call)
            traces[stage] = StageTrace(
                self._recorder.events(),
                self._left_in_memory(key),
                np.array(engine.reg_read_batch(self._ids), np.uint32),
                self._recorder.instructions,
                self._recorder.clock,
            )
            if stage == CALL:
                name = "out" if "out" in self.target.bases(CALL) else "inout"
                output = bytes(engine.mem_read(buffers[name].start, len(block)))
        return Execution(output, traces)

    def _left_in_memory(self, key: bytes) -> NDArray[np.uint8]:
        """The key that was passed in is the caller's to wipe, so it is blanked unless changed."""
        dump = self.memory.dump()
        start = np.searchsorted(self.memory.addresses, self.memory.buffers["key"].start)
        if dump[start : start + len(key)].tobytes() == key:
            dump[start : start + len(key)] = 0
        return dump

    def _call(self, call: Call, address: int, values: list[int]) -> None:
        engine, architecture = self._engine, self._architecture
        top = self.memory.stack.stop - 4 * MAX_ARGUMENTS
        for number, value in zip(architecture.arguments, values, strict=False):
            engine.reg_write(self._ids[number], value)
        if stacked := values[len(architecture.arguments) :]:
            engine.mem_write(top, np.array(stacked, "<u4").tobytes())
        engine.reg_write(self._sp_id, top)
        engine.reg_write(self._ids[architecture.link], self.memory.exit | architecture.code_bit)
        self._recorder.enter()
        try:
            engine.emu_start(address | architecture.code_bit, self.memory.exit)
        except _unicorn.UcError:
            raise self._failure(call) from None
        if self._recorder.is_exhausted or engine.reg_read(self._pc_id) != self.memory.exit:
            raise self._failure(call)

    def _failure(self, call: Call) -> InputError:
        pc = self._recorder.pc
        symbol = self.image.symbol_at(pc)
        function = symbol.name if symbol else "the code"
        stub = f"`stubs` {symbol.name if symbol else 'ADDRESS'}"
        fix = f"If it serves hardware, replace it with {stub}."
        if self._fault:
            access, address = self._fault
            what = f"{_ACCESSES.get(access, 'cannot access')} {address:#010x}"
            if 0 < self.memory.stack.start - address <= 15 * PAGE:
                fix = f"It overflowed the stack of {STACK_BYTES >> 10} KiB."
            elif 0 <= address - self.memory.buffers["ctx"].stop < 16 * PAGE:
                size = self.target.buffers["ctx"]
                fix = f"ctx has {size >> 10} KiB: map more with `ram`, and pass that."
            else:
                fix = f"Check the arguments, replace it with {stub}, or map memory with `ram`."
        elif self._recorder.is_exhausted:
            what = f"is still running at the limit of {self.target.max_instructions:,} instructions"
            fix = (
                f"If it is an endless loop on hardware, give {stub}; else raise `max_instructions`."
            )
        else:
            what = "traps, sleeps or has an instruction that the emulator lacks"
        return InputError(f"{function} at {pc:#x} {what}", place=f"in {call.function}()", fix=fix)

    def _on_fault(self, _engine: Any, access: int, address: int, *_: object) -> bool:
        self._fault = access, address
        return False

    def _argument(self, position: int) -> int:
        in_registers = self._architecture.arguments
        if position < len(in_registers):
            return int(self._engine.reg_read(self._ids[in_registers[position]]))
        address = self._engine.reg_read(self._sp_id) + 4 * (position - len(in_registers))
        return int.from_bytes(self._engine.mem_read(address, 4), "little")

    def _on_stub(self, engine: Any, _address: int, _size: int, stub: Stub) -> None:
        self.stubs_called.add(stub)
        if stub.buffer is not None:
            address = self._argument(stub.buffer)
            size = stub.size if stub.length is None else self._argument(stub.length)
            if not self.memory.is_writable(address, size):
                cause = f"{stub.function} cannot fill {size:,} bytes at {address:#010x}"
                raise InputError(cause, place="`stubs`", fix="Check the order of out and len.")
            engine.mem_write(address, data := self._random.randbytes(size))
            self._recorder.add_stores(address, data)
        result = self._random.getrandbits(32) if stub.result is None else stub.result
        engine.reg_write(self._ids[self._architecture.arguments[0]], result)
        engine.reg_write(self._pc_id, engine.reg_read(self._ids[self._architecture.link]))
