"""From machine code to the interpreter's instructions, through pypcode."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pypcode

from sidelock.captures.firmware.tracking.errata import ERRATA
from sidelock.captures.firmware.tracking.extensions import custom_operations
from sidelock.captures.firmware.tracking.file import File, Node, UntrackableError
from sidelock.captures.firmware.tracking.layout import Step
from sidelock.captures.firmware.tracking.processors import Processor
from sidelock.captures.firmware.tracking.steps import Operation, Translator, with_values

_pypcode: Any = pypcode  # its native classes have no stubs
_NAMES = {code: name for name, code in vars(_pypcode.OpCode).items() if name.isupper()}
_STAGING = 256  # the offset in the scratch page of operands that p-code names by their address
_WIDEST = 64
_BRANCHES = ("LEAVE", "BRANCHIND", "RETURN", "CALL", "CALLIND")

LONGEST_IT_BLOCK = 2 + 4 * 4


class Fork(NamedTuple):
    """A conditional branch. One that ends an IT block has that `it`'s address, and a `condition`.

    Any other has the `target` that it jumps to, unless it only repeats itself.
    """

    following: int
    target: int | None = None
    it: int | None = None
    condition: int = 0


class Instruction(NamedTuple):
    address: int
    length: int
    steps: Sequence[Step]
    fork: Fork | None = None
    next_is_skippable: bool = False
    is_indirect: bool = False
    """Whether it computes where it goes. One that only reads that from a fixed place does not."""


def _goals(ops: list[Any]) -> list[int]:
    goals = (op.inputs[0] for op in ops if _NAMES[op.opcode] in ("BRANCH", "CBRANCH"))
    return [goal.offset for goal in goals if goal.space.name == "ram"]


class Lifter:
    def __init__(self, processor: Processor, slow_products: bool) -> None:
        self._processor, self._slow_products = processor, slow_products
        self._context = _pypcode.Context(processor.language)
        self.file = File(processor, self._context.registers)
        self._true = self.file.constant(1, 1)
        self._errata = ERRATA.get(processor.family, ())
        self._nodes: dict[tuple[str, int, int], Node] = {}
        self._translated: dict[tuple[tuple[Operation, ...], bytes], list[Step]] = {}

    def lift(self, code: bytes, address: int) -> list[Instruction]:
        """The first instruction; and if that is an IT, those of its block, which it changes."""
        if custom := self._processor.custom_at(address, code):
            translator = Translator(self.file, custom_operations(custom, self.file), False)
            return [Instruction(address, 4, with_values(translator.translate(), self.file))]
        count = 1
        if self._processor.has_it_blocks and code[1] == 0xBF and (mask := code[0] & 0xF):
            count += 5 - (mask & -mask).bit_length()
        try:
            translation = self._context.translate(code, address, max_instructions=count)
        except (_pypcode.BadDataError, _pypcode.UnimplError, _pypcode.LowlevelError):
            raise UntrackableError("pypcode cannot decode it") from None
        groups: list[list[Any]] = []
        for op in translation.ops:
            if op.opcode == _pypcode.OpCode.IMARK:
                groups.append([])
            groups[-1].append(op)
        if len(groups) != count:
            raise UntrackableError("pypcode cannot decode it")
        lifted = []
        for number, (mark, *ops) in enumerate(groups):
            start, length = mark.inputs[0].offset, mark.inputs[0].size
            own = code[start - address :][:length]
            operations = self._operations(ops, start + length, is_in_it_block=number > 0)
            if (steps := self._translated.get(key := (operations, own))) is None:
                mended = self._mended(operations, own, start)
                steps = Translator(self.file, mended, self._slow_products).translate()
                steps = with_values(steps, self.file)
                self._translated[key] = steps
            fork, end = None, start + length
            is_conditional = any(o.is_jump and o.inputs[0].value is None for o in operations)
            if is_conditional and any(o.name in _BRANCHES for o in operations):
                if number:  # an IT's mask has the lowest bit of each condition after the first
                    condition = code[0] >> 4 & 0xE | code[0] >> 5 - number & 1
                    fork = Fork(end, None, address, condition)
                else:
                    fork = Fork(end, next((g for g in _goals(ops) if g not in (start, end)), None))
            is_indirect = any(o.name in ("BRANCHIND", "CALLIND") for o in operations) and not any(
                o.name == "LOAD" and o.inputs[0].value is not None for o in operations
            )
            lifted.append(Instruction(start, length, steps, fork, number < count - 1, is_indirect))
        return lifted

    def _mended(
        self, operations: Sequence[Operation], code: bytes, address: int
    ) -> Sequence[Operation]:
        if self._errata:
            decoded = self._context.disassemble(code, address, max_instructions=1).instructions[0]
            text = f"{decoded.mnem} {decoded.body} #x{code.hex()}"
            for pattern, mend in self._errata:
                if pattern.match(text):
                    return mend(operations, self.file, text)
        return operations

    def _node(self, varnode: Any) -> Node:
        key = space, offset, size = varnode.space.name, varnode.offset, varnode.size
        if (node := self._nodes.get(key)) is None:
            if space == "const":
                node = self.file.constant(offset, size)
            elif space in ("register", "unique"):
                node = Node(self.file.place(space == "register", offset), size)
            else:
                raise UntrackableError(f"it uses the address space {space}")
            self._nodes[key] = node
        return node

    def _operations(self, ops: list[Any], end: int, is_in_it_block: bool) -> tuple[Operation, ...]:
        file, operations, starts = self.file, list[Operation](), []
        for number, op in enumerate(ops):
            starts.append(len(operations))
            name, varnodes, output, other = _NAMES[op.opcode], op.inputs, op.output, ""
            if name in ("BRANCH", "CBRANCH"):
                goal = varnodes[0]
                condition = (self._node(varnodes[1]) if name == "CBRANCH" else self._true,)
                if goal.space.name == "const":
                    distance = (goal.offset + (1 << 31)) % (1 << 32) - (1 << 31)
                    operations.append(Operation("GOTO", None, condition, number + distance))
                else:
                    # A branch to the next instruction, with nothing to skip, is still a branch.
                    skips = goal.offset == end and (number < len(ops) - 1 or is_in_it_block)
                    skips &= name == "CBRANCH" or any(o.name == "GOTO" for o in operations)
                    operations.append(
                        Operation("GOTO" if skips else "LEAVE", None, condition, len(ops))
                    )
                continue
            if name == "CALLOTHER":
                other = varnodes[0].getUserDefinedOpName()
            if name in ("CALLOTHER", "CALL", "LOAD", "STORE"):
                varnodes = varnodes[1:]
            inputs = []
            for position, varnode in enumerate(varnodes, 1):
                if varnode.space.name == "ram":
                    inputs.append(Node(file.scratch + _STAGING + _WIDEST * position, varnode.size))
                    operations.append(
                        Operation("LOAD", inputs[-1], (file.constant(varnode.offset, 8),))
                    )
                else:
                    inputs.append(self._node(varnode))
            if output is not None and output.space.name == "ram":
                staged = Node(file.scratch + _STAGING, output.size)
                operations.append(Operation(name, staged, tuple(inputs), other=other))
                operations.append(
                    Operation("STORE", None, (file.constant(output.offset, 8), staged))
                )
            else:
                out = None if output is None else self._node(output)
                if out and out.value is not None:  # as RISC-V's zero register is
                    out = Node(file.scratch + _STAGING, out.size)
                operations.append(Operation(name, out, tuple(inputs), other=other))
        starts.append(len(operations))
        return tuple(
            each._replace(target=starts[each.target]) if each.is_jump else each
            for each in operations
        )
