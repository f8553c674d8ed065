"""Parsing the everyday part of concurrent SVA (IEEE 1800, clause 16), and refusing the rest.

In that part a sequence is a chain of steps, each a delay and then a condition, and every property
is one such chain that implies another: `a |-> b |=> c` is `a ##0 b ##1 1 |-> c`. Named properties
and sequences are written out first. Conditions and delays stay SystemVerilog, for slang to
evaluate in each instance, so anything temporal that this parser overlooked is refused there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sidelock.harness.errors import InputError
from sidelock.harness.hdl.words import Place, Word, spelt

Words = Sequence[Word]

_SUPPORTED = "Use a clock, disable iff, |->, |=>, ##n, ##[m:n], $past, $stable, $rose and $fell."
_OPERATORS = frozenset(
    """accept_on always and case dist eventually first_match if iff implies intersect nexttime not
    or reject_on s_always s_eventually s_nexttime s_until s_until_with strong sync_accept_on
    sync_reject_on throughout until until_with weak within #-# #=# $sampled $isunknown
    $global_clock $inferred_clock $inferred_disable""".split()  # noqa: SIM905
)
_REPETITIONS = {
    "*": "repetition [*n]",
    "+": "repetition [+]",
    "=": "non-consecutive repetition [=n]",
    "->": "goto repetition [->n]",
}
_TEMPORAL = ("##", "|->", "|=>", "@", "disable")
_OPENERS, _CLOSERS = ("(", "[", "{", "'{"), (")", "]", "}")
_MOST_WORDS = 100_000
"""Of one property written out. Each level of names can double it."""
_MOST_LEVELS = 100
"""Of nested names, or of nested sequences. Python's stack allows about three times as many."""


class Step(NamedTuple):
    least: str
    most: str
    condition: str


@dataclass
class Property:
    clock: str | None = None
    disable: str | None = None
    antecedent: list[Step] = field(default_factory=list)
    consequent: list[Step] = field(default_factory=list)

    @property
    def is_boolean(self) -> bool:
        steps = self.antecedent + self.consequent
        return not (self.clock or self.disable) and [step[:2] for step in steps] == [("0", "0")]


class Formal(NamedTuple):
    name: str
    type: Words
    """Empty if it takes whatever it is given."""
    default: Words


@dataclass(frozen=True)
class Named:
    """A declared property or sequence."""

    formals: Sequence[Formal]
    body: Words
    refusal: str | None = None


@dataclass
class Scope:
    """A module or generate block, with its defaults."""

    parent: "Scope | None" = None
    named: dict[str, Named] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    clock: Words = ()
    disable: Words = ()

    def outwards(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent.outwards()


def unsupported(what: str, place: Place) -> InputError:
    return place.error(f"{what} is not supported in an assertion", _SUPPORTED)


def parse(words: Words, scope: Scope) -> Property:
    """With the scope's default clock and disabling condition, where it has none of its own."""
    words = _written_out(words, scope, ())
    _check_operators(words)
    found = Property()
    _Parser(found).property(words)
    for each in scope.outwards():
        if each.clock and not found.clock:
            found.clock = _clock(each.clock)
        if each.disable and not found.disable:
            found.disable = spelt(each.disable)
    return found


def _closer(words: Words, start: int) -> int:
    """The position of the bracket that closes the one at `start`."""
    depth = 0
    for position in range(start, len(words)):
        depth += (words[position].text in _OPENERS) - (words[position].text in _CLOSERS)
        if depth == 0:
            return position
    raise words[start].place.error("this bracket is not closed")


def _outside_brackets(words: Words, *texts: str) -> list[int]:
    depth, found = 0, []
    for position, word in enumerate(words):
        depth += (word.text in _OPENERS) - (word.text in _CLOSERS)
        if depth == 0 and word.text in texts:
            found.append(position)
    return found


def _is_bracketed(words: Words) -> bool:
    return bool(words) and words[0].text == "(" and _closer(words, 0) == len(words) - 1


def _bracketed(words: Words, place: Place) -> list[Word]:
    return [Word("(", place), *words, Word(")", place)]


def _is_free_name(words: Words, position: int) -> bool:
    return words[position].is_name and not (position and words[position - 1].text in (".", "::"))


def _written_out(words: Words, scope: Scope, inside: tuple[str, ...]) -> list[Word]:
    done: list[Word] = []
    position = 0
    while position < len(words):
        word, after = words[position], position + 1
        name, named = word.text, None
        if _is_free_name(words, position):
            if [each.text for each in words[after : after + 1]] == ["::"]:
                name, after = f"{name}::{words[after + 1].text}", after + 2
            named = _look_up(name, scope, word.place)
        if named is None:
            done.append(word)
            position += 1
            continue
        if name in inside or len(inside) > _MOST_LEVELS:
            raise unsupported(f"the recursive property {name}", word.place)
        end = _closer(words, after) + 1 if words[after:] and words[after].text == "(" else after
        if words[end:] and words[end].text == ".":
            raise unsupported(f"the method .{words[end + 1].text}", word.place)
        actuals = _written_out(words[after + 1 : end - 1], scope, inside)
        body = _substituted(named, actuals, name, word.place)
        done += _bracketed(_written_out(body, scope, (*inside, name)), word.place)
        if len(done) > _MOST_WORDS:
            raise word.place.error(f"this property has over {_MOST_WORDS:,} words, written out")
        position = end
    return done


def _look_up(name: str, scope: Scope, place: Place) -> Named | None:
    passed: set[str] = set()
    for each in scope.outwards():
        if named := each.named.get(name):
            if named.refusal:
                raise unsupported(f"{named.refusal} ({name})", place)
            texts = [named.body, *(formal.default for formal in named.formals)]
            used = {word.text for text in texts for word in free_names(text, named.formals)}
            # Written out here, such a name would mean something else.
            if hidden := used & passed:
                cause = f"{name} reads {min(hidden)}, which is declared again around this assertion"
                raise place.error(cause, "Rename one of the two.")
            return named
        if name in each.declared:
            break
        passed |= each.declared | each.named.keys()
    return None


def free_names(words: Words, formals: Sequence[Formal]) -> list[Word]:
    bound = {formal.name for formal in formals}
    return [w for n, w in enumerate(words) if _is_free_name(words, n) and w.text not in bound]


def _substituted(named: Named, actuals: Words, name: str, place: Place) -> list[Word]:
    commas = _outside_brackets(actuals, ",")
    starts, ends = [0, *(n + 1 for n in commas)], [*commas, len(actuals)]
    given = [actuals[a:b] for a, b in zip(starts, ends, strict=True)] if actuals else []
    values = {formal.name: formal.default for formal in named.formals}
    if len(given) > len(values):
        raise place.error(f"{name} is given too many arguments")
    for formal, actual in zip(named.formals, given, strict=False):
        if actual and actual[0].text == ".":
            if actual[1].text not in values:
                raise place.error(f"{name} has no argument {actual[1].text}")
            values[actual[1].text] = actual[3:-1] or values[actual[1].text]
        elif actual:
            values[formal.name] = actual
    for formal in named.formals:
        if not (value := values[formal.name]):
            raise place.error(f"{name} is not given its argument {formal.name}")
        if formal.type:
            value = [Word(f"type({spelt(formal.type)})'", place), *_bracketed(value, place)]
        # A name in brackets could not be indexed.
        is_path = value[0].is_name and all(
            value[n].is_name or value[n].text in (".", "::", "]")
            for n in _outside_brackets(value, *{word.text for word in value})
        )
        values[formal.name] = value if is_path else _bracketed(value, place)
    body = named.body
    return [
        each._replace(is_joined=False) if each is not word else each
        for n, word in enumerate(body)
        for each in (values.get(word.text, [word]) if _is_free_name(body, n) else [word])
    ]


def _check_operators(words: Words) -> None:
    for position, word in enumerate(words):
        before = words[position - 1].text if position else ""
        if word.text in _OPERATORS and (before, word.text) != ("disable", "iff"):
            raise unsupported(f"`{word.text}`", word.place)
        if word.text.endswith("_gclk") and word.text[0] == "$":
            raise unsupported(f"`{word.text}`", word.place)
        is_unary_plus = word.text == "+" and words[position + 1].text != "]"
        if before == "[" and word.text in _REPETITIONS and not is_unary_plus:
            if words[position - 2].text == "##":
                raise unsupported(f"the unbounded delay ##[{word.text}]", word.place)
            raise unsupported(_REPETITIONS[word.text], word.place)
        if word.text == "$":
            raise unsupported("the unbounded delay ##[m:$]", word.place)


def _clock(words: Words) -> str:
    while _is_bracketed(words):
        words = words[1:-1]
    if len(words) < 2 or words[0].text not in ("posedge", "negedge"):
        raise unsupported("a clock without posedge or negedge", words[0].place)
    if others := _outside_brackets(words, "iff", "or", ","):
        raise unsupported(f"`{words[others[0]].text}` in a clock", words[0].place)
    signal = words[1:]
    while _is_bracketed(signal):
        signal = signal[1:-1]
    return f"{words[0].text} " + spelt(word._replace(is_joined=False) for word in signal)


def _is_temporal(words: Words) -> bool:
    return any(word.text in _TEMPORAL for word in words)


class _Parser:
    def __init__(self, found: Property) -> None:
        self._found = found

    def property(self, words: Words) -> None:
        found = self._found
        while True:
            words = self._after_clock(words)
            if words[0].text == "disable":
                if found.disable or found.antecedent:
                    raise unsupported("`disable iff` inside another property", words[0].place)
                end = _closer(words, 2)
                found.disable, words = spelt(words[2 : end + 1]), words[end + 1 :]
            elif arrows := _outside_brackets(words, "|->", "|=>"):
                found.antecedent += self._sequence(words[: arrows[0]], 0)
                if words[arrows[0]].text == "|=>":
                    found.antecedent.append(Step("1", "1", "1"))
                words = words[arrows[0] + 1 :]
            elif _is_bracketed(words) and _is_temporal(words):
                words = words[1:-1]
            else:
                found.consequent = self._sequence(words, 0)
                return

    def _after_clock(self, words: Words) -> Words:
        while words[0].text == "@":
            end = _closer(words, 1)
            clock = _clock(words[1 : end + 1])
            if self._found.clock not in (None, clock):
                raise unsupported("a second clock", words[0].place)
            self._found.clock, words = clock, words[end + 1 :]
        return words

    def _sequence(self, words: Words, level: int) -> list[Step]:
        if level > _MOST_LEVELS:
            raise words[0].place.error(f"sequences may be nested {_MOST_LEVELS} deep")
        words = self._after_clock(words)
        marks = _outside_brackets(words, "##")
        steps = self._operand(words[: marks[0]] if marks else words, "0", "0", level)
        for mark, end in zip(marks, [*marks[1:], len(words)], strict=False):
            after = _closer(words, mark + 1) + 1
            while after < end and words[after].text == "::":
                after += 2
            least = most = spelt(words[mark + 1 : after])
            if words[mark + 1].text == "[":
                span = words[mark + 2 : after - 1]
                colons = _outside_brackets(span, ":")
                if len(colons) != 1:
                    raise words[mark].place.error("a delay is ##n or ##[m:n]")
                least, most = spelt(span[: colons[0]]), spelt(span[colons[0] + 1 :])
            elif after < end and words[after].text[0] == "'" and words[mark + 1].text.isdecimal():
                least = most = spelt(words[mark + 1 : after + 2])  # a sized number
                after += 2
            operand = self._operand(words[after:end], least, most, level)
            steps += operand or [Step(least, most, "1")]
        return steps

    def _operand(self, words: Words, least: str, most: str, level: int) -> list[Step]:
        if not words:
            return []
        words = self._after_clock(words)
        inner = words[1:-1] if _is_bracketed(words) else ()
        if _outside_brackets(inner, ","):
            raise unsupported("a match item, as in (a, v = b),", words[0].place)
        if not _is_temporal(words):
            return [Step(least, most, spelt(words))]
        if not inner:
            misplaced = next(word for word in words if word.text in _TEMPORAL)
            raise unsupported(
                f"`{misplaced.text}` inside an expression or sequence", misplaced.place
            )
        return [Step(least, most, "1"), *self._sequence(inner, level + 1)]
