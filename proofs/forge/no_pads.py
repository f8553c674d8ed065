"""Establishing that a scheme has no pads, so that a search for their reuse need not run.

Runs cannot show that a user's scheme never makes a pad: it might on its tenth store, or after
tampering. So its source is read instead. Code can call `chip.encrypt` only by that name or by
reflection, and only a file that keeps to a short list of imports, built-ins and attributes is taken
to have no reflection. Any other file is searched.

A scheme may also apply a pad without saying so. If an honest run shows one, it is searched. If not,
there must be no XOR in the source, and each sum must have been seen to be of numbers and not words.
"""

import ast
import builtins
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple

from sidelock.harness.files.user_code import syntax_nodes
from sidelock.proofs.forge.ciphertexts import ciphertexts
from sidelock.proofs.forge.replay import Build
from sidelock.proofs.schemes.catalogue import Entry
from sidelock.proofs.schemes.chip import AlarmError
from sidelock.proofs.schemes.contracts import drive
from sidelock.proofs.schemes.symbolic import Encryption, SymbolicChip, no_refusal_caught

# None of these looks up an attribute by a name that it is given, runs text, or XORs.
_PLAIN_IMPORTS = {
    "__future__": "annotations",
    "abc": "ABC abstractmethod",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "collections.abc": "Callable Hashable Iterable Iterator Mapping Sequence",
    "dataclasses": "dataclass field",
    "functools": "cache lru_cache partial reduce",
    "itertools": "accumulate chain combinations count islice pairwise permutations product repeat",
    "math": "ceil floor log2",
    "sidelock": "Chip",
    "typing": "Any ClassVar Final NamedTuple Optional",
}
_PLAIN_BUILTINS = (
    "abs all any bin bool bytes classmethod dict divmod enumerate filter float format frozenset "
    "hash hex id int isinstance iter len list map max min next object pow print property range "
    "repr reversed round set slice sorted staticmethod str sum super tuple zip __name__"
)
_REFLECTING_BUILTINS = {
    name
    for name, value in vars(builtins).items()
    if not (isinstance(value, type) and issubclass(value, Exception))
} - set(_PLAIN_BUILTINS.split())
_CONSTRUCTORS = ("__init__", "__post_init__")
_REFLECTING_PREFIXES = ("__", "gi_", "cr_", "ag_", "tb_")  # the last four lead to frames
_WIDEST_COUNTER = 1 << 64

_Span = tuple[int | None, ...]
"""The first and last line of a piece of source, and then its first and last column."""


class NoPads(NamedTuple):
    """What can be said of pad reuse with no search."""

    status: Literal["none_found", "undecided"]
    reason: str


def without_pads(entry: Entry, build: Build, depth: int) -> NoPads | None:
    """None if the scheme has a pad, or may call `chip.encrypt`."""
    if entry.file is None:
        if _encrypts_when_used(build):
            return None
        return NoPads("none_found", "the scheme encrypts nothing, so it has no pad to reuse")
    nodes = syntax_nodes(entry.file)
    if _may_encrypt(nodes):
        return None
    with _coverage(entry.file) as reached:
        chip = _honest_run(build, depth)
    if any(each.word.atoms for each in ciphertexts(chip.events)):
        return None
    if lines := [*_lines_that_may_pad(nodes), *_untried_arithmetic(nodes, reached)]:
        return NoPads(
            "undecided",
            f"the scheme never calls chip.encrypt, but line {min(lines)} may apply a pad; "
            "if it does, write it as chip.encrypt(word, pad), so that it is checked",
        )
    reason = (
        "the scheme's code neither calls chip.encrypt nor XORs words, so it has no pad to reuse"
    )
    return NoPads("none_found", reason)


def _encrypts_when_used(build: Build) -> bool:
    """A shipped scheme encrypts in every store or send, or never. Its settings say which."""
    chip = SymbolicChip()
    driver = drive(build(chip))
    driver.perform(driver.round_trip()[0], chip.input)
    return any(isinstance(event, Encryption) for event in chip.events)


def _honest_run(build: Build, rounds: int) -> SymbolicChip:
    """Real words are ints, to which a pad could be added. Symbols refuse that, as in a search."""
    chip = SymbolicChip()
    with no_refusal_caught(), suppress(AlarmError):
        driver = drive(build(chip))
        for _ in range(1 + rounds):  # the first may only install
            for operation in driver.operations():
                driver.perform(operation, chip.input)
    return chip


@contextmanager
def _coverage(file: Path) -> Iterator[set[_Span]]:
    """Afterwards, the set has each piece of the file that ran."""
    spans, ran = set[_Span](), dict[CodeType, set[int]]()

    def note(frame: FrameType, *_: object) -> Any:
        if frame.f_code.co_filename != str(file):
            return None
        frame.f_trace_opcodes = True
        ran.setdefault(frame.f_code, set()).add(frame.f_lasti // 2)
        return note

    before = sys.gettrace()
    sys.settrace(note)
    try:
        yield spans
    finally:
        sys.settrace(before)
    for code, instructions in ran.items():
        spans.update(span for at, span in enumerate(code.co_positions()) if at in instructions)


def _is_plain(module: str | None, name: str) -> bool:
    return name in _PLAIN_IMPORTS.get(module or "", "").split()


def _may_encrypt(nodes: list[ast.AST]) -> bool:
    modules: dict[str, set[str]] = {}
    for node in nodes:
        for each in node.names if isinstance(node, ast.Import) else ():
            if each.name not in _PLAIN_IMPORTS or "." in each.name:
                return True
            modules.setdefault(each.asname or each.name, set()).add(each.name)
    # A module leads to every other, so its name may only stand before one of its plain names.
    qualifiers = {
        node.value
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
        if all(_is_plain(module, node.attr) for module in modules.get(node.value.id, ()))
    }

    def reaches(node: ast.AST) -> bool:
        match node:
            case ast.ImportFrom(module=module, names=names, level=level):
                return level > 0 or not all(_is_plain(module, each.name) for each in names)
            case ast.Name(id=name):
                is_hidden = name.startswith("__") and name != "__name__"
                is_module = name in modules and node not in qualifiers
                return is_hidden or is_module or name in _REFLECTING_BUILTINS
            case ast.Attribute(attr=name):
                is_hidden = name.startswith(_REFLECTING_PREFIXES) and name not in _CONSTRUCTORS
                return is_hidden or name == "encrypt"
        return isinstance(node, ast.MatchClass)  # which reads attributes by their names

    return any(map(reaches, nodes))


def _lines_that_may_pad(nodes: list[ast.AST]) -> list[int]:
    """Each XOR but a sibling's `index ^ 1`, each product, and each number past a counter's."""
    counters = {
        node.func
        for node in nodes
        if isinstance(node, ast.Call)
        for limit in (*node.args[1:2], *(k.value for k in node.keywords if k.arg == "limit"))
        if isinstance(limit, ast.Constant) and isinstance(limit.value, int)
        if limit.value <= _WIDEST_COUNTER
    }
    lines = []
    for node in nodes:
        match node:
            case ast.BinOp(op=ast.BitXor(), right=ast.Constant(value=1)):
                pass
            case ast.BinOp(op=ast.BitXor()) | ast.AugAssign(op=ast.BitXor()):
                lines.append(node.lineno)
            case ast.Attribute(attr="number" | "xor_into" | "multiply" | "divide") if (
                node not in counters
            ):
                lines.append(node.lineno)
    return lines


def _untried_arithmetic(nodes: list[ast.AST], reached: set[_Span]) -> Iterator[int]:
    """The lines where a function combines two values, which no run has shown not to be words."""
    parts: list[ast.AST] = [node.body for node in nodes if isinstance(node, ast.Lambda)]
    parts += (part for node in nodes if isinstance(node, ast.FunctionDef) for part in node.body)
    for node in (node for part in parts for node in ast.walk(part)):
        match node:
            case ast.BinOp(left=ast.Constant()) | ast.BinOp(right=ast.Constant()):
                pass
            case ast.AugAssign(value=ast.Constant()):
                pass
            case ast.BinOp() | ast.AugAssign() | ast.Name(id="sum" | "pow" | "divmod"):
                span = node.lineno, node.end_lineno, node.col_offset, node.end_col_offset
                if span not in reached:
                    yield node.lineno
