"""Rewrites a design into the SystemVerilog that slang turns into cells without losing anything.

Concurrent assertions become monitors, and the extensions of Yosys's own front end become
attributes that mending.py acts on. What slang would pass over in silence is refused. Only the
modules that the top one uses are kept, so a testbench among the files does no harm.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pyslang.syntax import SyntaxKind as Kind

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.hdl import Reading, sva
from sidelock.harness.hdl.monitors import monitor
from sidelock.harness.hdl.words import Node, Parsed, Place, Word, descendants, names_in, spelt

NUMBER, SCOPE = "sidelock_statement", "sidelock_scope"
"""Attributes of each statement's cell: its place among the design's, and its instance's path."""
MISSING = "_missing_"
"""Starts the name of a parameter that stands where a module without a source was instantiated."""

IMMEDIATE = {
    Kind.ImmediateAssertStatement: "assert",
    Kind.ImmediateAssumeStatement: "assume",
    Kind.ImmediateCoverStatement: "cover",
}
_CONCURRENT = {
    Kind.AssertPropertyStatement: "assert",
    Kind.AssumePropertyStatement: "assume",
    Kind.RestrictPropertyStatement: "assume",
    Kind.CoverPropertyStatement: "cover",
    Kind.CoverSequenceStatement: "cover",
}
_STATEMENTS = IMMEDIATE | _CONCURRENT
_DEFINITIONS = (
    Kind.ModuleDeclaration,
    Kind.InterfaceDeclaration,
    Kind.PackageDeclaration,
    Kind.ProgramDeclaration,
)
_NAMED = (Kind.PropertyDeclaration, Kind.SequenceDeclaration)
_ONLY_FOR_ASSERTIONS = (*_NAMED, Kind.DefaultDisableDeclaration, Kind.DefaultClockingReference)
_DECLARATIONS = (Kind.DataDeclaration, Kind.NetDeclaration)
_GENERATES = (Kind.LoopGenerate, Kind.IfGenerate, Kind.CaseGenerate)
EFFECTS = [
    kind for kind in Kind if kind.name.endswith(("AssignmentExpression", "crementExpression"))
]
_FREE = ("$anyconst", "$anyseq", "$allconst", "$allseq")
_MESSAGES = ("$info", "$warning", "$error", "$fatal", "$finish", "$stop", "$strobe", "$monitor")
_DIRECTIVE = re.compile(r"/[/*]\s*(?:synopsys|synthesis|pragma|cadence)\s")
_ANY_TYPE = ("untyped", "sequence", "property", "event")


@dataclass(frozen=True)
class Check:
    """An assert, assume or cover, as it was written."""

    kind: str
    label: str | None
    place: Place
    is_concurrent: bool
    is_initial: bool


class Lowered:
    def __init__(self, parsed: Parsed, reading: Reading) -> None:
        self._parsed, self._reading = parsed, reading
        self.checks: list[Check] = []
        self._scope = sva.Scope()
        self._count = 0
        self._is_initial = False
        root = parsed.root
        members = list(root.members) if root.kind == Kind.CompilationUnit else [root]
        self._defined = {_name(each) for each in members if each.kind in _DEFINITIONS}
        self._defined |= {
            each.name.valueText for each in members if each.kind == Kind.UdpDeclaration
        }
        members = self._used(members)
        self._learn_packages(members)
        self._scope = self._scope_of(members, self._scope)
        self.words = [word for each in members for word in self._lower(each)]

    def _used(self, members: list[Node]) -> list[Node]:
        definitions: dict[str, list[Node]] = {}
        for each in members:
            if each.kind in _DEFINITIONS:
                definitions.setdefault(_name(each), []).append(each)
        top = self._reading.top
        if top not in definitions:
            fix = f"Name the top module with `top`. {nearest(top, definitions) or ''}".strip()
            raise InputError(f"no source has the module {quoted(top)}", fix=fix)
        used, pending = {top}, [*definitions[top]]
        pending += [each for each in members if each.kind not in _DEFINITIONS]
        while pending:
            for name in definitions.keys() & set(names_in(pending.pop())) - used:
                used.add(name)
                pending += definitions[name]
        for name, found in definitions.items():
            if name in used and len(found) > 1:
                first, second = map(self._parsed.place, found[:2])
                cause = f"{name} is already defined, at {first.file}:{first.line}"
                raise second.error(cause, "Leave one of the two out.")
            for bind in () if name in used else descendants(found[0], Kind.BindDirective):
                if self._reading.formal and used.intersection(names_in(bind.target)):
                    cause = f"this bind would have no effect, since nothing instantiates {name}"
                    raise self._parsed.place(bind).error(cause, "Move it out of that module.")
        return [each for each in members if each.kind not in _DEFINITIONS or _name(each) in used]

    def _learn_packages(self, members: list[Node]) -> None:
        known = self._scope.named
        for package in (each for each in members if each.kind == Kind.PackageDeclaration):
            for name, named in self._scope_of(package.members, None).named.items():
                texts = [named.body, *(formal.default for formal in named.formals)]
                if any(sva.free_names(text, named.formals) for text in texts):
                    refusal = "a package's property that reads more than its arguments"
                    named = replace(named, refusal=refusal)
                known[f"{_name(package)}::{name}"] = named
                ambiguous = replace(named, refusal="a name that two packages declare")
                known[name] = ambiguous if name in known else named

    def _scope_of(self, members: Sequence[Node], parent: sva.Scope | None) -> sva.Scope:
        scope, words = sva.Scope(parent), self._parsed.words
        members = list(_through_regions(members))
        clockings = {
            each.blockName.valueText: each
            for each in members
            if each.kind == Kind.ClockingDeclaration
        }
        for each in members:
            if each.kind in _NAMED:
                scope.named[each.name.valueText] = self._named(each)
            elif each.kind == Kind.DefaultDisableDeclaration:
                scope.disable = words(each.expr)
            elif (
                each.kind == Kind.ClockingDeclaration and each.globalOrDefault.rawText == "default"
            ):
                scope.clock = words(each.event)
            elif each.kind == Kind.DefaultClockingReference:
                if each.name.valueText not in clockings:
                    what = "a default clocking block from another scope"
                    raise sva.unsupported(what, self._parsed.place(each))
                scope.clock = words(clockings[each.name.valueText].event)
            elif each.kind in (*_DECLARATIONS, Kind.ParameterDeclarationStatement):
                scope.declared.update(_declared(each))
        return scope

    def _named(self, node: Node) -> sva.Named:
        words = self._parsed.words
        formals: list[sva.Formal] = []
        refusal = "a local variable" if len(node.variables) else None
        for port in descendants(node.portList, Kind.AssertionItemPort) if node.portList else ():
            # A type carries over to the names that follow it.
            given = words(port.type) or (formals[-1].type if formals else [])
            default = words(port.defaultValue)[1:]
            formals.append(
                sva.Formal(port.name.valueText, [] if spelt(given) in _ANY_TYPE else given, default)
            )
            refusal = "a local variable" if port.local.rawText else refusal
        body = node.propertySpec if node.kind == Kind.PropertyDeclaration else node.seqExpr
        return sva.Named(formals, words(body), refusal)

    def _lower(self, node: Node) -> Sequence[Word]:
        replaced = self._rewrite(node)
        return self._inside(node) if replaced is None else replaced

    def _inside(self, node: Node) -> list[Word]:
        return self._parsed.words(node, self._rewrite)

    def _text(self, text: str, node: Node) -> list[Word]:
        return [Word(text, self._parsed.place(node))]

    def _rewrite(self, node: Node) -> Sequence[Word] | None:
        kind = node.kind
        if kind in _DEFINITIONS or kind in (Kind.GenerateBlock, Kind.LoopGenerate):
            return self._in_its_scope(node)
        if kind in _ONLY_FOR_ASSERTIONS or kind == Kind.ClockingDeclaration:
            return self._text(";", node)
        if kind in (Kind.DelayControl, Kind.Delay3):
            return []
        if kind in (Kind.ConcurrentAssertionMember, Kind.ImmediateAssertionMember):
            return (
                self._member(node.statement, node)
                if self._reading.formal
                else self._text(";", node)
            )
        if kind in _STATEMENTS:
            return self._statement(node) if self._reading.formal else self._text(";", node)
        if kind in (Kind.InitialBlock, Kind.FinalBlock):
            return self._once(node)
        if kind in _DECLARATIONS and _joined(node):
            return self._text(";", node)
        if kind in (*_DECLARATIONS, Kind.ContinuousAssign):
            return self._free_values(node)
        if kind == Kind.SystemName and node.systemIdentifier.rawText == "$initstate":
            return self._text("_initstate", node)
        if kind == Kind.ExpressionStatement and not self._is_initial:
            return self._text(";", node) if node.expr.getFirstToken().rawText in _MESSAGES else None
        if kind == Kind.ExpectPropertyStatement and self._reading.formal:
            raise sva.unsupported("`expect`", self._parsed.place(node))
        if kind == Kind.CaseStatement and self._reading.free_cases:
            return self._with_directives(node)
        if kind == Kind.ConditionalStatement and self._reading.free_cases:
            return self._as_case(node) if node.uniqueOrPriority.rawText else None
        if kind == Kind.CheckerDeclaration:
            raise self._parsed.place(node).error("a checker is not supported", "Make it a module.")
        is_missing = (
            kind == Kind.HierarchyInstantiation and node.type.valueText not in self._defined
        )
        if is_missing and self._reading.apart and node.parent.kind != Kind.BindDirective:
            self._count += 1
            name = f"\\{MISSING}{self._count}_{node.type.valueText} "
            return self._text(f"localparam {name} = 0;", node)
        return None

    def _with_directives(self, case: Node) -> list[Word] | None:
        """slang would pass over `// synopsys full_case`, which synthesis obeys."""
        after = case.items[0].getFirstToken() if len(case.items) else case.endcase
        comments = (each.getRawText() for each in after.trivia)
        directives = " ".join(filter(_DIRECTIVE.match, comments))
        if not (names := [name for name in ("full_case", "parallel_case") if name in directives]):
            return None
        words, start = self._inside(case), len(self._parsed.words(case.label))
        words[start:start] = self._text(f"(* {', '.join(names)} *)", case)
        return words

    def _as_case(self, first: Node) -> list[Word]:
        """slang would also pass over the `unique` or `priority` of an `if`."""
        words = self._text(f"begin {first.uniqueOrPriority.rawText} case (1'b1)", first)
        branch = first
        while True:
            words += [*self._text("|(", branch), *self._inside(branch.predicate)]
            words += [*self._text("):", branch), *self._lower(branch.statement)]
            if branch.elseClause is None:
                break
            branch = branch.elseClause.clause
            if branch.kind != Kind.ConditionalStatement or branch.uniqueOrPriority.rawText:
                words += [*self._text("default:", branch), *self._lower(branch)]
                break
        return [*self._parsed.words(first.label), *words, *self._text("endcase end", first)]

    def _in_its_scope(self, node: Node) -> list[Word]:
        outer = self._scope
        is_loop = node.kind == Kind.LoopGenerate
        self._scope = self._scope_of([] if is_loop else node.members, outer)
        if is_loop:
            self._scope.declared.add(node.identifier.valueText)
        elif node.kind in _DEFINITIONS:
            self._scope.declared.update(_declared(node.header))
        words = self._inside(node)
        self._scope = outer
        if node.kind in _DEFINITIONS:
            for path in (p for each in descendants(node, *_DECLARATIONS) for p in _joined(each)):
                words = [w._replace(text=w.text.replace(f"\\{path} ", f"{path} ")) for w in words]
        if node.kind in _DEFINITIONS and any(word.text == "_initstate" for word in words):
            start = sum(len(self._inside(each)) for each in (node.header, *node.attributes))
            words[start:start] = self._text("(* initstate *) logic _initstate;", node)
        return words

    def _note(self, statement: Node, *, is_concurrent: bool = False) -> str:
        """List a statement, and return its attributes."""
        place = self._parsed.place(statement.keyword)
        if descendants(statement.action, *EFFECTS, *_STATEMENTS):
            cause = "an assignment or assertion in an assertion's action is not supported"
            raise place.error(cause, "Move it into an `if` of its own.")
        label = statement.label.name.valueText if statement.label else None
        kind = _STATEMENTS[statement.kind]
        self.checks.append(Check(kind, label, place, is_concurrent, self._is_initial))
        return f'(* {NUMBER} = {len(self.checks) - 1}, {SCOPE} = $sformatf("%m") *)'

    def _property(self, statement: Node) -> sva.Property:
        return sva.parse(self._parsed.words(statement.propertySpec, self._expression), self._scope)

    def _expression(self, node: Node) -> Sequence[Word] | None:
        return self._rewrite(node) if node.kind == Kind.SystemName else None

    def _member(self, statement: Node, node: Node) -> list[Word]:
        found = self._property(statement) if statement.kind in _CONCURRENT else None
        if found is None or found.is_boolean:
            return [*self._text("always_comb", node), *self._statement(statement)]
        if not found.clock:
            fix = "Start it with @(posedge clk), or declare a default clocking."
            raise self._parsed.place(node).error("this assertion has no clock", fix)
        attributes = self._note(statement, is_concurrent=True)
        text = monitor(found, _CONCURRENT[statement.kind], len(self.checks), attributes)
        return self._items(text, node)

    def _items(self, text: str, node: Node) -> list[Word]:
        """Several module items in place of one."""
        is_alone = node.parent.kind in (
            *_GENERATES,
            Kind.ElseClause,
            Kind.StandardCaseItem,
            Kind.DefaultCaseItem,
        )
        return self._text(f"begin {text} end" if is_alone else text, node)

    def _statement(self, statement: Node) -> list[Word]:
        if statement.kind in IMMEDIATE:
            condition = self._inside(statement.expr)
        elif (found := self._property(statement)).is_boolean:
            condition = self._text(f"({found.consequent[0].condition})", statement)
        else:
            cause = "a concurrent assertion inside a procedure is not supported"
            fix = "Move it out, with the conditions around it before |->."
            raise self._parsed.place(statement).error(cause, fix)
        # In a block of its own, it cannot take an `else` that follows it for its action. As a
        # block's only statement, it would take that block's name, which a loop repeats.
        start = f"begin begin end {self._note(statement)} {_STATEMENTS[statement.kind]}"
        return [*self._text(start, statement), *condition, *self._text("; end", statement)]

    def _once(self, node: Node) -> list[Word]:
        has_checks = self._reading.formal and descendants(node, *_STATEMENTS)
        if node.kind == Kind.FinalBlock:
            if has_checks:
                raise sva.unsupported("a final block", self._parsed.place(node))
            return self._text(";", node)
        self._is_initial = True
        body = self._lower(node.statement)
        self._is_initial = False
        # slang runs an initial block as it compiles, and so cannot read a signal there.
        only_checks = has_checks and not any(
            each.parent.kind == Kind.ExpressionStatement for each in descendants(node, *EFFECTS)
        )
        return [*self._text("always @*" if only_checks else "initial", node), *body]

    def _free_values(self, node: Node) -> list[Word] | None:
        """`wire w = $anyseq` and `assign w = $anyseq`, as a variable with that attribute."""
        sources = [each for each in descendants(node, Kind.SystemName) if _text(each) in _FREE]
        if not sources:
            return None
        items = []
        for source in sources:
            parent, kind = source.parent, _text(source)
            if parent.kind == Kind.EqualsValueClause:
                target = f"\\{parent.parent.name.valueText} "
            elif parent.kind == Kind.AssignmentExpression:
                target = spelt(self._parsed.words(parent.left))
            else:
                cause = f"{kind} must be all that is assigned"
                raise self._parsed.place(source).error(cause, "Give it a wire of its own.")
            self._count += 1
            name = f"_free{self._count}"
            items.append(f"(* {kind[1:]} *) logic [$bits({target})-1:0] {name};")
            items.append(f"assign {target} = {name};")
        if node.kind == Kind.ContinuousAssign:
            if len(descendants(node, Kind.AssignmentExpression)) > len(sources):
                cause = f"{_text(sources[0])} must have an assign statement of its own"
                raise self._parsed.place(node).error(cause)
            return self._items(" ".join(items), node)

        def without_value(part: Node) -> list[Word] | None:
            is_free = part.kind == Kind.EqualsValueClause and _text(part.expr) in _FREE
            return [] if is_free else None

        return self._items(" ".join([spelt(self._parsed.words(node, without_value)), *items]), node)


def _name(definition: Node) -> str:
    return str(definition.header.name.valueText)


def _text(node: Node) -> str:
    return str(node.getFirstToken().rawText)


def _declared(node: Node) -> Iterator[str]:
    return (each.name.valueText for each in descendants(node, Kind.Declarator))


def _joined(declaration: Node) -> list[str]:
    """The paths that a `(* hierconn *)` declaration stands for, which slang can read directly."""
    if not any("hierconn" in names_in(each) for each in declaration.attributes):
        return []
    paths = list(_declared(declaration))
    return paths if all(re.fullmatch(r"[\w\[\]]+(\.[\w\[\]]+)+", p) for p in paths) else []


def _through_regions(members: Sequence[Node]) -> Iterator[Node]:
    for each in members:
        yield from each.members if each.kind == Kind.GenerateRegion else [each]
