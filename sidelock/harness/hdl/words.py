"""SystemVerilog after preprocessing, as words that remember where the user wrote them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyslang
from pyslang.parsing import PreprocessorOptions, Token, TokenKind
from pyslang.syntax import SyntaxTree

from sidelock.harness.errors import InputError
from sidelock.harness.hdl import Reading

Node = Any
"""Of pyslang's syntax tree or elaborated design, whose fields depend on its kind."""

_SKIPPED = re.compile(
    r"(?://|/\*)\s*(synopsys|synthesis|pragma)\s+translate_off"
    r".*?(?://\s*\w+\s+translate_on[^\n]*|/\*\s*\w+\s+translate_on\s*\*/|\Z)",
    re.DOTALL,
)
_STATEMENT = re.compile(r"\b(?:assert|assume|cover|bind)\b|`")
_WORD_ENDS = re.compile(r"[\w$]{2}")


class Place(NamedTuple):
    file: str
    line: int
    column: int

    def error(self, cause: str, fix: str | None = None) -> InputError:
        return InputError(cause, file=self.file, place=f"line {self.line}", fix=fix)


class Word(NamedTuple):
    text: str
    place: Place
    is_name: bool = False
    is_joined: bool = False
    """Whether no space came before it, as in `(*`."""


class _Fault(NamedTuple):
    place: Place
    cause: str
    fix: str = ""


class Parsed:
    """All of a design's files as one compilation unit, with the macros that Yosys would define."""

    def __init__(self, folder: Path, reading: Reading, texts: dict[str, str]) -> None:
        self._old: set[str] = set()
        """Verilog files that use SystemVerilog's keywords as names."""
        faults: list[_Fault] = []
        while fault := self._parse(folder, reading, texts):
            faults.append(fault)
            name = fault.place.file
            if name in self._old or not name.lower().endswith(".v"):
                # The dialect in which the file reads further is the one that it is written in.
                place, cause, fix = max(each for each in faults if each.place.file == name)
                raise place.error(cause, fix or None)
            self._old.add(name)

    def _parse(self, folder: Path, reading: Reading, texts: dict[str, str]) -> _Fault | None:
        self._manager = manager = pyslang.SourceManager()
        buffers = {}
        for name, text in texts.items():
            text = _SKIPPED.sub(_blank, text)
            if name in self._old:
                text = f'`begin_keywords "1364-2005" {text}\n`end_keywords'
            buffers[name] = manager.assignText(str(folder.resolve() / name), text + "\n")
        self._files = {Path(name).name: name for name in texts}
        options = PreprocessorOptions()
        mode = "FORMAL" if reading.formal else "SYNTHESIS"
        options.predefines = ["YOSYS=1", f"{mode}=1"]
        units = [buffers[name] for name in reading.units]
        self._tree = SyntaxTree.fromBuffers(units, manager, pyslang.Bag([options]))
        self.root: Node = self._tree.root
        for problem in self._tree.diagnostics:
            if problem.isError():
                cause = pyslang.DiagnosticEngine(manager).formatMessage(problem)[:500]
                place = self._place(problem.location)
                if problem.code == pyslang.Diags.CouldNotOpenIncludeFile:
                    cause = f"the included file {cause.partition(': ')[0]} is not found"
                    return _Fault(place, cause, "Add its folder to `include_dirs`.")
                if problem.code == pyslang.Diags.UnknownDirective:
                    fix = "Add it to `defines`, or put the file that defines it first."
                    return _Fault(place, cause, fix)
                return _Fault(place, f"syntax error: {cause}")
        return None

    def _place(self, location: pyslang.SourceLocation) -> Place:
        manager = self._manager
        location = manager.getFullyExpandedLoc(location)
        name = Path(manager.getFileName(location)).name
        line, column = manager.getLineNumber(location), manager.getColumnNumber(location)
        return Place(self._files.get(name, name), line, column)

    def place(self, node: Node) -> Place:
        return self._place((node if isinstance(node, Token) else node.getFirstToken()).location)

    def words(
        self, node: Node, rewrite: Callable[[Node], Sequence[Word] | None] = lambda _: None
    ) -> list[Word]:
        """Those of a node. Where `rewrite` has words for a node inside it, they take its place."""
        words: list[Word] = []
        pending = _children(node)
        while pending:
            part = pending.pop()
            if isinstance(part, Token):
                words += self._word(part)
            elif (replaced := rewrite(part)) is None:
                pending += _children(part)
            else:
                words += replaced
        return words

    def _word(self, token: Token) -> list[Word]:
        if not (text := token.rawText):
            return []
        place, is_name = self._place(token.location), token.kind == TokenKind.Identifier
        if is_name and (place.file in self._old or text[0] == "\\"):
            text = f"\\{token.valueText} "
        return [Word(text, place, is_name, not token.trivia)]


def _children(node: Node) -> list[Node]:
    """Last first."""
    if node is None or isinstance(node, Token):
        return [] if node is None else [node]
    return [child for child in node if child is not None][::-1]


def _blank(region: re.Match[str]) -> str:
    # Yosys reads through `pragma translate_off`, so a statement there counts.
    if region[1] == "pragma" and _STATEMENT.search(region[0]):
        return region[0]
    return "\n" * region[0].count("\n")


def descendants(node: Node, *kinds: object) -> list[Node]:
    """Those of these kinds, the node itself included."""
    found: list[Node] = []
    node.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def names_in(node: Node) -> Iterator[str]:
    return (token.valueText for token in descendants(node, TokenKind.Identifier))


def spelt(words: Iterable[Word]) -> str:
    """On one line."""
    pieces = [" "]
    for word in words:
        is_apart = not word.is_joined or _WORD_ENDS.fullmatch(pieces[-1][-1] + word.text[0])
        pieces.append(" " + word.text if is_apart else word.text)
    return "".join(pieces).lstrip()


def lines_of(words: Iterable[Word]) -> tuple[str, list[Place]]:
    """The text, and the place from which each of its lines came."""
    lines: list[list[Word]] = []
    for word in words:
        if not lines or (lines[-1][0].place[:2] != word.place[:2] and not word.is_joined):
            lines.append([])
        lines[-1].append(word)
    texts = [spelt(line) + "\n" for line in lines]
    counts = (text.count("\n") for text in texts)
    places = [line[0].place for line, n in zip(lines, counts, strict=True) for _ in range(n)]
    return "".join(texts), places
