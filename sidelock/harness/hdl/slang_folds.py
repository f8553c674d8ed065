"""Keeps the gates that slang would fold away, and marks the operands of those that it still does.

slang builds nothing for `a && 0`, `a >= 0` or `s ? a : a`, nor for an assignment in a branch of the
value that its variable already has. A glitch would pass through each. Which operands are constant
or equal is known only as slang unrolls the design, so every such construct is rewritten, in ways
that change no value and leave a constant a constant:

- `a && b` becomes `!(!a | !b)`, and one side of `?:` gets a unary plus, which is a new signal.
- An assignment in a branch first writes the complement, so that the variable has changed.
- Where that cannot be done, operands and results get a unary plus with an attribute. An operand
  that reaches no result in the netlist has lost its gate, and gets a wire with FOLDED_MARK.

slang also builds the side of `?:` that a parameter rules out. That side becomes a zero of its type.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pyslang
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind
from pyslang.syntax import SyntaxTree

from sidelock.harness.hdl import FOLDED_MARK, Reading
from sidelock.harness.hdl.lowering import EFFECTS
from sidelock.harness.hdl.outline import elaborated
from sidelock.harness.hdl.words import Node, descendants

_OPERAND, _RESULT, _SELECT = "sidelock_operand", "sidelock_result", "sidelock_select"
_COMPLEMENT, _BRANCH, _RANGES = "sidelock_complement", "sidelock_branch", "sidelock_ranges"
_VALUE = "_sidelock_value"

_Operator = ast.BinaryOperator
_DUALS = {_Operator.LogicalAnd: "|", _Operator.LogicalOr: "&"}
_FOLDABLE = (
    *(_Operator.LessThan, _Operator.LessThanEqual, _Operator.GreaterThan),
    *(_Operator.GreaterThanEqual, _Operator.LogicalImplication, *_DUALS),
)
_BRANCHES = (Kind.ConditionalStatement, Kind.CaseStatement)
_LOOPS = (Kind.ForLoopStatement, Kind.LoopStatement, Kind.ForeachLoopStatement)
_ROUTINES = (Kind.FunctionDeclaration, Kind.TaskDeclaration)
_PATTERNS = (Kind.AssignmentPatternExpression, Kind.StreamingConcatenationExpression)

Span = tuple[int, int]
Edit = tuple[Span, str, str | None, str]
"""What goes before this part of the text, in its place if anything does, and after it."""


def guarded(text: str, reading: Reading) -> str:
    """Lowered text, rewritten line for line."""
    source = text.encode()
    guards = _Guards(source)
    compilation = elaborated(SyntaxTree.fromText(text, pyslang.SourceManager()), reading)
    compilation.getRoot().visit(lookup_table=guards.handlers())
    # Outer parts open first and close last. Of two on one part, the earlier is the outer.
    cuts = []
    for order, ((start, end), before, instead, after) in enumerate(guards.edits()):
        cuts.append((start, 1, -end, order, before, start))
        cuts.append((end, 0, -start, -order, after, end))
        if instead is not None:
            cuts.append((start, 2, 0, 0, instead + "\n" * source.count(b"\n", start, end), end))
    pieces, done = [], 0
    for position, *_, words, resume in sorted(cuts):
        pieces += [source[done:position].decode(), words]
        done = max(done, resume)
    return "".join([*pieces, source[done:].decode()])


def _span(node: Node) -> Span:
    return node.getFirstToken().range.start.offset, node.getLastToken().range.end.offset


def _token(token: Node) -> Span:
    return token.range.start.offset, token.range.end.offset


def _marked(node: Node, attribute: str) -> Edit:
    return _span(node), f"(+ (* {attribute} *) (", None, "))"


def _bare(syntax: Node) -> Node:
    while syntax is not None and syntax.kind == Kind.ParenthesizedExpression:
        syntax = syntax.expression
    return syntax


def _ancestors(syntax: Node) -> list[Node]:
    found = []
    while (syntax := syntax.parent) is not None:
        found.append(syntax)
    return found


def _is_number(expression: Node) -> bool:
    return bool(expression.type.isIntegral and not expression.isImplicitString)


class _Guards:
    """An elaborated design has each construct once for each instance, perhaps with other types."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._edits: dict[tuple[Span, str], list[Edit]] = {}
        self._barred: set[tuple[Span, str]] = set()

    def handlers(self) -> dict[object, Callable[[Node], object]]:
        return {
            ast.SymbolKind.Parameter: lambda _: ast.VisitAction.Skip,
            ast.ExpressionKind.BinaryOp: self._binary,
            ast.ExpressionKind.Inside: self._inside,
            ast.ExpressionKind.ConditionalOp: self._conditional,
            ast.ExpressionKind.Assignment: self._assignment,
            ast.ExpressionKind.Call: self._call,
            ast.StatementKind.Return: self._return,
            ast.StatementKind.Case: self._case,
            ast.StatementKind.ForLoop: lambda loop: self._loop(loop.syntax.stopExpr),
            ast.StatementKind.WhileLoop: lambda loop: self._loop(loop.syntax.expr),
        }

    def edits(self) -> list[Edit]:
        """Those of outer constructs come first."""
        keys = sorted(self._edits.keys() - self._barred, key=lambda k: (k[0][0], -k[0][1], k[1]))
        return [edit for key in keys for edit in self._edits[key]]

    def _add(self, syntax: Node, purpose: str, *edits: Edit, only_if: bool = True) -> None:
        self._edits[key := (_span(syntax), purpose)] = list(edits)
        if not only_if:
            self._barred.add(key)

    def _text(self, syntax: Node) -> str:
        return self._source[slice(*_span(syntax))].decode().replace("\n", " ")

    def _binary(self, node: Node) -> None:
        if node.op not in _FOLDABLE or (syntax := _bare(node.syntax)) is None:
            return
        # Stopping early may be what ends a recursion, or what spares an effect.
        is_lazy = descendants(syntax.right, Kind.InvocationExpression, *EFFECTS)
        if node.op in _DUALS and not is_lazy:
            middle = _token(syntax.operatorToken), "", f") {_DUALS[node.op]} !(", ""
            self._add(syntax, "operator", (_span(syntax), "(!(!(", None, ")))"), middle)
        else:
            sides = _marked(syntax.left, _OPERAND), _marked(syntax.right, _OPERAND)
            are_numbers = _is_number(node.left) and _is_number(node.right)
            self._add(syntax, "operator", _marked(syntax, _RESULT), *sides, only_if=are_numbers)

    def _inside(self, node: Node) -> None:
        if (syntax := _bare(node.syntax)) is not None:
            edits = _marked(syntax, _RESULT), _marked(syntax.expr, _OPERAND)
            bounds = descendants(syntax.ranges, Kind.ValueRangeExpression)
            ends = [end for each in bounds for end in (each.left, each.right)]
            more = (
                _marked(end, _OPERAND) for end in ends if end.kind != Kind.WildcardLiteralExpression
            )
            self._add(syntax, "operator", *edits, *more, only_if=_is_number(node.left))

    def _conditional(self, node: Node) -> None:
        if (syntax := _bare(node.syntax)) is None:
            return
        select = _span(syntax.predicate), f"(+ (* {_SELECT} *) (!(!(", None, "))))"
        self._add(syntax, "operator", select)
        is_plain = _is_number(node) and not descendants(syntax.right, *_PATTERNS)
        self._add(syntax, "side", (_span(syntax.right), "(+(", None, "))"), only_if=is_plain)
        known = node.conditions[0].expr.constant
        for side, is_dead in (
            (syntax.left, known is not None and known.isFalse()),
            (syntax.right, known is not None and known.isTrue()),
        ):
            is_simple = _is_number(node) and not descendants(side, *_PATTERNS)
            zero = _span(side), "type(", None, ")'(0)"
            self._add(syntax, f"unchosen {_span(side)}", zero, only_if=is_dead and is_simple)

    def _loop(self, condition: Node) -> None:
        """The fold may be what ends the loop, so a copy without guards decides that."""
        if condition is not None and not descendants(condition, *EFFECTS):
            after = f"), !(!({self._text(condition)}))}}[0]"
            self._add(condition, "loop", (_span(condition), "{!(", None, after))

    def _case(self, node: Node) -> None:
        syntax = node.syntax
        if descendants(syntax, Kind.ValueRangeExpression) and syntax.matchesOrInside.rawText:
            self._add(syntax, "ranges", _marked(syntax.expr, _RANGES))

    def _assignment(self, node: Node) -> None:
        syntax = _bare(node.syntax)
        if syntax is None or syntax.kind not in EFFECTS or not _may_be_in_a_branch(syntax, node):
            return
        statement, left = syntax.parent, syntax.left
        if statement.kind == Kind.ForLoopStatement:
            return
        is_plain = statement.kind == Kind.ExpressionStatement and node.left.type.isIntegral
        if not is_plain or descendants(left, *_PATTERNS, *EFFECTS):
            self._barred.add((_span(syntax), "assignment"))
            self._doubt(syntax)
            return
        target, sign = self._text(left), "<=" if node.isNonBlocking else "="
        start, end = f"begin var automatic type({target}) {_VALUE} =", ""
        if node.isCompound:
            start, end = f"{start} {target} {syntax.operatorToken.rawText[:-1]} (", ")"
        end += f"; {target} {sign} ~ (* {_COMPLEMENT} *) {_VALUE}; {target} {sign} {_VALUE}; end"
        head = _span(left)[0], _token(syntax.operatorToken)[1]
        self._add(
            syntax, "assignment", (head, "", start, ""), (_token(statement.semi), "", end, "")
        )

    def _return(self, node: Node) -> None:
        syntax = node.syntax
        routine = next(each for each in _ancestors(syntax) if each.kind in _ROUTINES)
        if node.expr is None or not descendants(routine, *_BRANCHES):
            return
        if not node.expr.type.isIntegral:
            self._barred.add((_span(syntax), "assignment"))
            self._doubt(syntax.returnValue)
            return
        name = self._text(routine.prototype.name) + " "
        start = f"begin var automatic type({name}) {_VALUE} ="
        end = f"; {name} = ~ (* {_COMPLEMENT} *) {_VALUE}; return {_VALUE}; end"
        edits = (_token(syntax.returnKeyword), "", start, ""), (_token(syntax.semi), "", end, "")
        self._add(syntax, "assignment", *edits)

    def _call(self, node: Node) -> None:
        formals = () if node.isSystemCall else node.subroutine.arguments
        writes = any(each.direction != ast.ArgumentDirection.In for each in formals)
        if writes and node.syntax is not None and _may_be_in_a_branch(node.syntax):
            self._doubt(node.syntax)

    def _doubt(self, syntax: Node) -> None:
        """Its assignments cannot be guarded. An assertion's enable shows what they depend on."""
        statements = (
            e for e in _ancestors(syntax) if isinstance(e, pyslang.syntax.StatementSyntax)
        )
        if (statement := next(statements, None)) is not None:
            before = f"begin (* {_BRANCH} *) assert (1'b1); "
            self._add(statement, "doubt", (_span(statement), before, None, " end"))


def _may_be_in_a_branch(syntax: Node, assignment: Node = None) -> bool:
    ancestors = _ancestors(syntax)
    if any(each.kind == Kind.InitialBlock for each in ancestors):
        return False
    if any(each.kind in (*_BRANCHES, *_LOOPS) for each in ancestors):
        return True
    routine = next((each for each in ancestors if each.kind in _ROUTINES), None)
    if routine is None or descendants(routine, *_BRANCHES):
        return routine is not None
    # The routine may be called in a branch, which matters only to the variables outside it.
    symbol = assignment and assignment.left.getSymbolReference()
    start, end = _span(routine)
    return not symbol or not start <= symbol.location.offset < end


def mark_folded(module: dict[str, Any]) -> None:
    """Add the wires to a module of slang's netlist, and take the guards out."""
    cells, nets = module["cells"], module["netnames"]
    readers = defaultdict(list)
    for cell in cells.values():
        for port, bits in cell["connections"].items():
            for bit in bits if port != "Y" else ():
                readers[bit].append(cell)

    def reaches_a_result(bits: list[int]) -> bool:
        pending, seen = list(bits), set(bits)
        while pending:
            for cell in readers[pending.pop()]:
                if _RESULT in cell["attributes"]:
                    return True
                fresh = set(cell["connections"].get("Y", ())) - seen
                seen |= fresh
                pending += fresh
        return False

    for name, cell in list(cells.items()):
        attributes, pins = cell["attributes"], cell["connections"]
        if _COMPLEMENT in attributes:
            cell["type"] = "$pos"
        if _BRANCH in attributes:
            folded = cells.pop(name)["connections"]["EN"]
        elif (
            _RANGES in attributes
            or (_SELECT in attributes and not readers[pins["Y"][0]])
            or (_OPERAND in attributes and not reaches_a_result(pins["Y"]))
        ):
            folded = pins["A"]
        else:
            continue
        marks = {FOLDED_MARK: attributes["src"], "keep": "1"}
        nets[f"$folded{name}"] = {"bits": list(folded), "hide_name": 1, "attributes": marks}
