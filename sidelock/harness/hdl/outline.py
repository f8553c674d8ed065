"""What slang knows of an elaborated design, and does not write into its netlist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyslang
from pyslang import ast
from pyslang.syntax import SyntaxTree

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.hdl import Reading
from sidelock.harness.hdl.lowering import MISSING
from sidelock.harness.hdl.monitors import BOUND, MAX_DELAY
from sidelock.harness.hdl.words import Node, Place
from sidelock.harness.yosys import constant

LENIENCIES = {
    "--allow-use-before-declare": ast.CompilationFlags.AllowUseBeforeDeclare,
    "--allow-hierarchical-const": ast.CompilationFlags.AllowHierarchicalConst,
    "--allow-toplevel-iface-ports": ast.CompilationFlags.AllowTopLevelIfacePorts,
    "--relax-enum-conversions": ast.CompilationFlags.RelaxEnumConversions,
}
"""What Yosys's own front end and the simulators accept, though the standard does not."""
_DIRECTIONS = {ast.ArgumentDirection.In: "input", ast.ArgumentDirection.Out: "output"}


@dataclass(frozen=True)
class Constant:
    bits: str
    """Most significant first."""
    is_signed: bool


@dataclass(frozen=True)
class UnitPort:
    direction: str
    wire: str
    is_connected: bool


@dataclass
class Outline:
    """Names are paths from the top module."""

    ports: list[str] = field(default_factory=list)
    parameters: dict[str, Constant] = field(default_factory=dict)
    """The top module's."""
    constants: dict[str, Constant] = field(default_factory=dict)
    """Every parameter, and under its bare name every value of an enum."""
    unset: set[str] = field(default_factory=set)
    """Variables of two-state types that only the language's default would initialise."""
    members: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    """For each member of a packed struct: its variable, offset and width."""
    unit: dict[str, UnitPort] = field(default_factory=dict)
    """The ports of the instance that is set apart."""


def elaborated(tree: SyntaxTree, reading: Reading) -> ast.Compilation:
    options = ast.CompilationOptions()
    options.topModules = {reading.top}
    options.paramOverrides = [f"{k}={constant(v)}" for k, v in reading.parameters.items()]
    flags = ast.CompilationFlags.DisableInstanceCaching
    for flag in LENIENCIES.values():
        flags |= flag
    options.flags = flags
    compilation = ast.Compilation(pyslang.Bag([options]))
    compilation.addSyntaxTree(tree)
    return compilation


def symbols(scope: Node) -> Iterator[Node]:
    """All that a scope holds, in order, down through its instances and generate blocks."""
    pending = list(scope)[::-1]
    while pending:
        yield (symbol := pending.pop())
        if symbol.kind == ast.SymbolKind.Instance:
            pending += list(symbol.body)[::-1]
        elif symbol.kind in (ast.SymbolKind.InstanceArray, ast.SymbolKind.GenerateBlockArray) or (
            symbol.kind == ast.SymbolKind.GenerateBlock and not symbol.isUninstantiated
        ):
            pending += list(symbol)[::-1]


def path_of(symbol: Node) -> str:
    return str(symbol.hierarchicalPath).partition(".")[2]


def outline(text: str, places: Sequence[Place], reading: Reading) -> Outline:
    """Of lowered text, whose lines came from `places`."""
    manager = pyslang.SourceManager()
    compilation = elaborated(SyntaxTree.fromText(text, manager), reading)
    found = Outline()
    if not (tops := compilation.getRoot().topInstances):
        return found  # slang says why
    body = tops[0].body

    def place(symbol: Node) -> Place:
        return places[manager.getLineNumber(symbol.location) - 1]

    settable = {each.name: each for each in body.parameters if not each.isLocalParam}
    for name in sorted(reading.parameters.keys() - settable.keys()):
        cause = f"{reading.top} has no parameter {quoted(name)}"
        raise InputError(cause, fix=nearest(name, settable))
    found.ports = [port.name for port in body.portList]
    found.parameters = {k: value for k, each in settable.items() if (value := _constant(each))}

    initialised: set[str] = set()
    instances = {}
    for symbol in symbols(body):
        kind = symbol.kind
        if kind == ast.SymbolKind.Parameter and (value := _constant(symbol)):
            if symbol.name.startswith(MISSING):
                if not path_of(symbol).startswith(f"{reading.apart}."):
                    raise missing_module(symbol.name.split("_", 3)[3], place(symbol))
            elif bound := BOUND.fullmatch(symbol.name):
                _check_delay(symbol, bound[1], place(symbol))
            elif not symbol.name.startswith("_sva"):
                found.constants[path_of(symbol)] = value
        elif kind in (ast.SymbolKind.Variable, ast.SymbolKind.Net):
            _learn_type(found, path_of(symbol), path_of(symbol), symbol.type, 0)
            if not symbol.type.isFourState and symbol.initializer is None:
                found.unset.add(path_of(symbol))
        elif kind == ast.SymbolKind.Port and symbol.initializer and symbol.internalSymbol:
            initialised.add(path_of(symbol.internalSymbol))
        elif kind == ast.SymbolKind.ProceduralBlock:
            if symbol.procedureKind == ast.ProceduralBlockKind.Initial:
                initialised.update(_assigned(symbol.body))
        elif kind == ast.SymbolKind.Instance:
            instances[path_of(symbol)] = symbol
    found.unset -= initialised

    if reading.apart:
        if reading.apart not in instances:
            cause = f"{reading.top} has no instance {quoted(reading.apart)}"
            fix = nearest(reading.apart, instances)
            raise InputError(f"{cause} of a module in the sources", fix=fix)
        unit = instances[reading.apart]
        found.unit = {port.name: _unit_port(unit, port, place(unit)) for port in unit.body.portList}
    return found


def missing_module(name: str, place: Place) -> InputError:
    return place.error(f"no source has the module {quoted(name)}", "Add its file to the sources.")


def _constant(symbol: Node) -> Constant | None:
    value = getattr(getattr(symbol, "value", None), "value", None)
    if not isinstance(value, pyslang.SVInt):
        return None
    bits = "".join(str(value[index]) for index in reversed(range(value.bitWidth)))
    return Constant(bits.lower(), value.isSigned)


def _check_delay(bound: Node, step: str, place: Place) -> None:
    least, most = (bound.parentScope.find(f"{step}_{end}").value.value for end in ("least", "most"))
    if least is not None and most is not None and not 0 <= int(least) <= int(most) <= MAX_DELAY:
        cause = f"the delay ##[{int(least)}:{int(most)}] is out of range"
        raise place.error(cause, f"It needs 0 <= m <= n <= {MAX_DELAY}.")


def _learn_type(found: Outline, variable: str, name: str, kind: Node, offset: int) -> None:
    kind = kind.canonicalType
    if kind.isEnum:
        for each in kind:
            if value := _constant(each):
                found.constants.setdefault(each.name, value)
    elif kind.kind == ast.SymbolKind.PackedStructType:
        for each in kind:
            if each.kind == ast.SymbolKind.Field:
                member, start = f"{name}.{each.name}", offset + each.bitOffset
                found.members[member] = variable, start, each.type.bitWidth
                _learn_type(found, variable, member, each.type, start)


def _assigned(body: Node) -> set[str]:
    """The variables that a statement assigns, itself or through what it calls."""
    names: set[str] = set()
    called: set[str] = set()
    pending = [body]

    def visit(node: Node) -> None:
        if isinstance(node, ast.AssignmentExpression):
            targets = [node.left]
            while targets:
                target = targets.pop()
                if isinstance(target, ast.ConcatenationExpression):
                    targets += target.operands
                elif symbol := target.getSymbolReference():
                    names.add(path_of(symbol))
        elif isinstance(node, ast.CallExpression) and not node.isSystemCall:
            routine: Node = node.subroutine
            if routine.hierarchicalPath not in called:
                called.add(routine.hierarchicalPath)
                pending.append(routine.body)

    while pending:
        pending.pop().visit(visit)
    return names


def _unit_port(unit: Node, port: Node, place: Place) -> UnitPort:
    is_plain = port.kind == ast.SymbolKind.Port and port.internalSymbol
    if not is_plain or port.direction not in _DIRECTIONS:
        cause = f"the port {port.name} of {path_of(unit)} is not a plain input or output"
        raise place.error(cause, "Wrap the unit in a module that has only those.")
    is_connected = unit.getPortConnection(port).expression is not None
    return UnitPort(_DIRECTIONS[port.direction], path_of(port.internalSymbol), is_connected)
