"""A counterexample's VCD as a table of transactions."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from vcd.reader import TokenKind, tokenize
from vcd.writer import VCDWriter

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.proofs.manifest.tables import Transaction

_CYCLE = 10  # time units, in every VCD that sby writes
_MOST_SIGNALS = 24  # in a row, past which it is unreadable; the VCD has them all


@dataclass(frozen=True)
class TransactionRow:
    cycle: int
    event: str
    values: dict[str, str]
    """In hex."""


@dataclass(frozen=True)
class Counterexample:
    failed: list[str]
    cycles: int
    rows: list[TransactionRow]
    vcd: str


def tabulate(
    vcd: str, failed: list[str], transactions: Sequence[Transaction], ports: Sequence[str]
) -> Counterexample:
    """Without transactions, a row for each cycle shows what changed at the top level."""
    cycles = list(_cycles(vcd))
    rows = []
    for cycle, values in enumerate(cycles):
        for kind in transactions:
            if _value(values, kind.when).strip("0x"):
                shown = {name: _value(values, name) for name in kind.show}
                rows.append(TransactionRow(cycle=cycle, event=kind.name, values=shown))
        if not transactions:
            before = cycles[cycle - 1] if cycle else {}
            names = [name for name in dict.fromkeys([*ports, *values]) if name in values]
            names = [name for name in names if name.isidentifier() and name[0] != "_"]
            shown = {n: values[n] for n in names[:_MOST_SIGNALS] if values[n] != before.get(n)}
            rows += [TransactionRow(cycle=cycle, event="changes", values=shown)] if shown else []
    return Counterexample(failed=failed, cycles=len(cycles), rows=rows, vcd=vcd)


def record(
    cycles: Sequence[Mapping[str, int]],
    widths: Mapping[str, int],
    failed: list[str],
    transactions: Sequence[Transaction],
) -> Counterexample:
    """A trace of wires whose values in each cycle are at hand."""
    text = io.StringIO()
    writer = VCDWriter(text, timescale="1 ns", date="")
    wires = {name: writer.register_var("top", name, "wire", size) for name, size in widths.items()}
    for cycle, values in enumerate(cycles):
        for name, wire in wires.items():
            writer.change(wire, cycle * _CYCLE, values[name])
    writer.close(len(cycles) * _CYCLE)
    return tabulate(text.getvalue(), failed, transactions, list(widths))


def _value(values: dict[str, str], name: str) -> str:
    if name not in values:
        fix = nearest(name, values) or "Declare it with (* keep *)."
        raise InputError(f"the trace has no wire {quoted(name)}", place="transactions", fix=fix)
    return values[name]


def _cycles(vcd: str) -> Iterator[dict[str, str]]:
    """The value of each wire, named from below the top module, at the start of each cycle."""
    scope: list[str] = []
    wires: dict[str, tuple[str, int]] = {}
    current: dict[str, int | str] = {}
    due = 0
    for token in tokenize(io.BytesIO(vcd.encode())):
        if token.kind is TokenKind.SCOPE:
            scope.append(token.scope.ident)
        elif token.kind is TokenKind.UPSCOPE:
            scope.pop()
        elif token.kind is TokenKind.VAR and scope:
            wires[".".join([*scope[1:], token.var.reference])] = token.var.id_code, token.var.size
        elif token.kind is TokenKind.CHANGE_SCALAR:
            current[token.scalar_change.id_code] = token.scalar_change.value
        elif token.kind is TokenKind.CHANGE_VECTOR:
            current[token.vector_change.id_code] = token.vector_change.value
        elif token.kind is TokenKind.CHANGE_TIME:
            # The file ends on a clock edge that starts no cycle of the trace.
            while due < token.time_change:
                yield {
                    name: _hex(current.get(code, "x"), size) for name, (code, size) in wires.items()
                }
                due += _CYCLE


def _hex(value: int | str, bits: int) -> str:
    if isinstance(value, str) and value.strip("01"):
        return "x"
    return f"{value if isinstance(value, int) else int(value, 2):0{(bits + 3) // 4}x}"
