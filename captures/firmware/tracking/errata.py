"""Instructions whose p-code would miss a dependence, and how each is mended.

P-code was written for a decompiler, which forgives a forgotten flag or a wrong sum in a rare vector
instruction. The tests find these by flipping secret bits on random instructions. A mend must stay
harmless once pypcode is put right.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sidelock.captures.firmware.tracking.file import File, Node, UntrackableError
from sidelock.captures.firmware.tracking.steps import Operation

Mend = Callable[[Sequence[Operation], File, str], list[Operation]]
"""It is given the instruction's text too."""
_ACCUMULATES = re.compile(
    r"\w*(ml[as]|dot|sra|s[lr]i|aba|adal|bsl|bi[ft]|tbx|n2 |[su]{2}qadd)"
    r"|sha\d|sm[34]|aes[ed]|\S+ \S+\],"
)
_UNDEFINED = ("PF", "SF", "OF")
_X86_FLAGS = ("CF", "ZF", *_UNDEFINED)
_TOUCHED, _STORED = 2048, 2176  # in the scratch page


class Erratum(NamedTuple):
    pattern: re.Pattern[str]
    """It matches the start of the instruction, as pypcode prints it; then come #x and its bytes."""
    mend: Mend


def _opaque(out: Node, inputs: Iterable[Node]) -> Operation:
    return Operation("CALLOTHER", out, tuple(inputs))


def _spread(
    operations: Sequence[Operation],
    file: File,
    read: list[Node],
    outputs: list[Node],
    everything: bool,
) -> list[Operation]:
    """Any taint in all that it reads passes to `outputs`, and perhaps to everything it writes."""
    touched, written = Node(file.scratch + _TOUCHED, 1), list[Node]()
    has_jumps = any(each.name == "GOTO" for each in operations)
    for each in operations:
        read += (n for n in each.inputs if file.is_register(n) and (has_jumps or n not in written))
        if each.out and file.is_register(each.out):
            written.append(each.out)
    mended, starts = [_opaque(touched, read + written * (has_jumps and everything))], []
    for each in operations:
        starts.append(len(mended))
        if each.name == "STORE" and everything:
            stored = Node(file.scratch + _STORED, each.inputs[1].size)
            mended.append(_opaque(stored, [touched]))
            each = each._replace(inputs=(each.inputs[0], stored))
        mended.append(each)
        if each.name == "LOAD" and each.out:
            mended.append(_opaque(touched, [touched, each.out]))
    starts.append(len(mended))
    mended = [o._replace(target=starts[o.target]) if o.is_jump else o for o in mended]
    outputs = outputs + written * everything
    return mended + [_opaque(node, [touched]) for node in dict.fromkeys(outputs)]


def _also(*names: str, everything: bool = False) -> Mend:
    """It may read and write these registers too."""

    def mend(operations: Sequence[Operation], file: File, _text: str) -> list[Operation]:
        nodes = list(map(file.register, names))
        return _spread(operations, file, list(nodes), nodes, everything)

    return mend


_vague = _also(everything=True)


def _vector(operations: Sequence[Operation], file: File, text: str) -> list[Operation]:
    """P-code may even take one register for another, so the text says which are involved."""
    named = [file.register(f"q{number}") for number in re.findall(r"\b[vqdshb](\d+)\b", text)]
    result = named[:1] if text.split()[1][0] not in "wx" else []
    read = named if _ACCUMULATES.match(text) else named[len(result) :]
    return _spread(operations, file, read, result, everything=True)


def _refuse(_operations: Sequence[Operation], _file: File, _text: str) -> list[Operation]:
    raise UntrackableError("its p-code is wrong")


def _sets_flags(operations: Sequence[Operation], file: File, _text: str) -> list[Operation]:
    return _spread(operations, file, [], list(map(file.register, _X86_FLAGS)), everything=False)


def _cpuid(_operations: Sequence[Operation], file: File, text: str) -> list[Operation]:
    """P-code loads the results through a pointer that does not exist."""
    asked = file.register("EAX"), file.register("ECX")
    return [_opaque(file.register(name), asked) for name in ("RBX", "RDX", "RAX", "RCX")]


def _touches_cache(_operations: Sequence[Operation], file: File, text: str) -> list[Operation]:
    """P-code does nothing, and takes most prefetches for no-ops."""
    names = re.findall(r"\b[RE]\w+", text.partition("[")[2])
    return [Operation("CALLOTHER", None, tuple(file.register(n) for n in names if n != "RIP"))]


def _zeroes_line(operations: Sequence[Operation], file: File, _text: str) -> list[Operation]:
    """P-code stores nothing. A line may be longer than this, and would then keep some taint."""
    line, start = 64, Node(file.scratch + _STORED, 8)
    return [
        Operation("INT_AND", start, (operations[-1].inputs[-1], file.constant(-line, 8))),
        Operation("STORE", None, (start, file.constant(0, line))),
    ]


def _exclusive_store(operations: Sequence[Operation], file: File, _text: str) -> list[Operation]:
    """P-code asks the monitor, which has no reason to refuse: nothing else is running."""
    passes = ("hasExclusiveAccess", "ExclusiveMonitorPass")
    return [
        Operation("COPY", o.out, (file.constant(1, 1),)) if o.other in passes else o
        for o in operations
    ]


def _load_pair_of_words(operations: Sequence[Operation], file: File, text: str) -> list[Operation]:
    """P-code loads the second word from 8 bytes on."""
    mended = list(operations)
    before = max(number for number, each in enumerate(mended) if each.name == "LOAD") - 1
    if mended[before].name == "INT_ADD":
        mended[before] = mended[before]._replace(
            inputs=(mended[before].inputs[0], file.constant(4, 8))
        )
    return mended


def _extends_sign(operations: Sequence[Operation], file: File, _text: str) -> list[Operation]:
    """P-code may extend with zeros."""
    mended: list[Operation] = []
    for each in operations:
        if each.name == "INT_ZEXT" and each.inputs[0].size < 4 and mended[-1].name == "LOAD":
            word = Node(file.scratch + _STORED, 4)
            mended.append(Operation("INT_SEXT", word, each.inputs))
            each = each._replace(inputs=(word,))
        mended.append(each)
    return mended


def _in_rising_order(operations: Sequence[Operation], _file: File, _text: str) -> list[Operation]:
    """P-code puts the last register of the list at the lowest address."""
    accesses = (each for each in operations if each.name in ("LOAD", "STORE"))
    registers = iter(sorted(each.out or each.inputs[1] for each in accesses))
    mended = []
    for each in operations:
        if each.name == "LOAD":
            each = each._replace(out=next(registers))
        elif each.name == "STORE":
            each = each._replace(inputs=(each.inputs[0], next(registers)))
        mended.append(each)
    return mended


def _stores(size: int) -> Mend:
    """P-code stores a whole word."""
    return lambda operations, file, _text: [
        o._replace(inputs=(o.inputs[0], file.part(o.inputs[1], 0, size)))
        if o.name == "STORE"
        else o
        for o in operations
    ]


def _divides(operations: Sequence[Operation], _file: File, _text: str) -> list[Operation]:
    """P-code may first branch on a divisor of zero, which would pass for a condition."""
    last = max((number for number, each in enumerate(operations) if each.is_jump), default=-1)
    return list(operations[last + 1 :])


def _sets_mode(operations: Sequence[Operation], _file: File, _text: str) -> list[Operation]:
    """P-code may pass the target's lowest bit to an opaque operation. Only the branch leaks it."""
    return [o._replace(inputs=()) if o.other == "setISAMode" else o for o in operations]


def _table(*rows: tuple[str, Mend]) -> tuple[Erratum, ...]:
    return tuple(Erratum(re.compile(pattern), mend) for pattern, mend in rows)


def _count(operations: Sequence[Operation], file: File, text: str) -> list[Operation]:
    """P-code loads the operand again each time that it needs it, even after writing the result."""
    once = [
        Operation("COPY", o.out, (o.out,))
        if o.name == "LOAD" and o.out and o in operations[:n]
        else o
        for n, o in enumerate(operations)
    ]
    return _also(*_UNDEFINED, *["CF"] * text.startswith("BS"))(once, file, text)


def _bit_scan(operations: Sequence[Operation], file: File, text: str) -> list[Operation]:
    """If no bit is set, the result's register keeps what it held. P-code clears it."""
    mended = _count(operations, file, text)
    found = next(number for number, each in enumerate(mended) if each.is_jump)
    mended[found] = mended[found]._replace(target=len(mended) - len(_UNDEFINED) - 1)
    return mended


_X86_64 = _table(
    (r"MASKMOV|F?X(SAVE|RSTOR)|.*XMM(1[6-9]|[23]\d)", _refuse),
    (r"CPUID", _cpuid),
    (r"PREFETCH|CLFLUSH|CLWB|NOP .*#x(6[457])?(4.)?0f18", _touches_cache),
    (r"SH[LR]D (word|[A-D]X|[SD]I|[BS]P|R\d+W)", _also(*_X86_FLAGS, everything=True)),
    (r"PS[LR][LA][WDQ] \w+, (XMM|xmm)", _vague),
    (r"XCHG EAX,EAX", _also("RAX")),
    (r"PCMPISTR", _sets_flags),
    (r"PCMPESTR", _also(*_X86_FLAGS, "RAX", "RDX", everything=True)),
    (r"LAHF|PUSHF", _vague),
    # The rest leave some flags undefined, and Unicorn then sets them from the operands.
    (r"(SH[LR]D?|SAR|R[OC][LR]) ", _also("OF")),
    (r"I?MUL ", _also("PF", "ZF", "SF")),
    (r"BS[FR] ", _bit_scan),
    (r"[LT]ZCNT", _count),
    (r"BT[CRS]?\b", _also(*_UNDEFINED)),
    (r"FU?COMI", _also("OF", "SF")),  # a real processor clears them, but Unicorn does not
    (r"BEXTR", _also("PF", "SF")),
    (r"BZHI|BLS|ANDN ", _also("PF")),
)

# Vector instructions that compilers use all the time, and that the tests hold to be exact enough.
_TRUSTED_VECTORS = (
    "mov|movi|mvni|fmov|dup|ins|[su]mov|ld[1-4]r?|st[1-4]|and|orr|eor|bic|orn|mvn|add|sub|neg|shl|"
    "[su]shr|[su]shll2?|[su]xtl2?|xtn2?|shrn2?|zip[12]|uzp[12]|trn[12]|ext|rev(16|32|64)"
)
_AARCH64 = _table(
    (r"[su]qr?shru?n [bhs]", _refuse),  # even its text names the wrong register
    (r"mrs \w+, nzcv|msr nzcv", _also("NG", "ZR", "CY", "OV", everything=True)),
    (r"dc ZVA", _zeroes_line),
    (r"stl?x[rp]", _exclusive_store),
    (r"ldpsw ", _load_pair_of_words),
    (r"ld\w*rs[bh] w", _extends_sign),
    (r"stl?lrb |stlurb ", _stores(1)),
    (r"stl?lrh |stlurh ", _stores(2)),
    (r"(ld|st)[su](max|min)", _vague),
    (rf"(?!({_TRUSTED_VECTORS}) )\S+ .*\bv\d+\.", _vector),
    (r"((?!st)[su]\w+|frsqrts|frecps|fabd|fmulx) [bhsd]\d+, [bhsd]\d+", _vector),
)
_CORTEX_M = _table(
    (r"[su]sat|qd?(add|sub)\b|sm(la|lsd|uad)", _also("Q")),
    (r"st[rl]ex", _exclusive_store),
    (r"v(push|pop)", _in_rising_order),
    (r"push\S*\.w \{\w+,", _refuse),  # it is really stmia sp!
    (r"bl?x|(pop|ld).*\bpc\b", _sets_mode),
)
_RV32 = _table((r"(div|rem)u? ", _divides))
ERRATA = {"ARM": _CORTEX_M, "RISCV": _RV32, "X86": _X86_64, "ARM64": _AARCH64}
"""By the processor's family. The first that matches applies."""
