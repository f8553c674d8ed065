"""What Yosys's own front end reads wrongly, with no error.

It takes `$countones` and an enum with no base type for unsigned, which is mended in the text that
it is given. The rest is only detected, so that slang reads the design. Yosys moves a port of a
named type to the end of its module's ports, keeps a member's sign in a part of it, and gives an
element's sign to a packed array. It drops a top module's interface ports, and the signs and ranges
of any interface's members. Of a name inside an instance or an array, it makes a wire of one bit.
It works out an expression before widening it to its port, so `.sum(a + b)` loses its carry.
"""

import re
from collections.abc import Iterable

from sidelock.harness.errors import quoted

HAS_INTERFACE = "interfaces_replaced_in_module"
"""Yosys's attribute of a module that holds an interface, or has one as a port."""

_PROSE = r'//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"'
_UNSIGNED = re.compile(rf"{_PROSE}|\\\S+|(?<![\w$])(?:enum(?=\s*\{{)|\$countones\s*\()|[()]")
_SIGNED = ("signed", "byte", "shortint", "int", "longint", "integer")
_MEMBERS = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_STRUCT = re.compile(rf"\b(?:struct|union)\b[\w\s]*({_MEMBERS})")
_TYPEDEF = re.compile(rf"\btypedef\b([^;{{]*?)(?:{_MEMBERS}[^;]*?)?\b(\w+)\s*(?:\[[^;\]]*\]\s*)*;")
_MODULE = re.compile(r"\bmodule\s+(?:automatic\s+)?(\w+)((?s:.*?))\bendmodule\b")
_TYPED_PORT = re.compile(
    r"(?:\b(?:input|output|inout|wire|var)\s+|[,(]\s*)(?:\w+::)?(?=(\w+)(?:\s+\w|\s*\[))"
)
_HEAD = re.compile(r"\b(module\s+(?:automatic\s+)?)?(\w+)(?=\s*#|\s+\w+\s*[(\[])")
_RESIZED = re.compile(
    r"Resizing cell port \S*?([\w$]+)(?:\[\d+\])?\.(\w+) from (\d+) bits to (\d+)"
)
_INDEX = re.compile(r"\[[^\[\]]*\]")
_GROWS = re.compile(r"[-+/`]|(?<!\.)\*|<<|>>|~(?![&|])")
"""Operators whose upper bits depend on the width that they work in, and macros, which may too."""


def with_signs(text: str) -> str:
    """The same source on the same lines, with the signs that the standard implies spelt out."""
    if "enum" not in text and "$countones" not in text:
        return text
    closers: list[str] = []

    def spelt(found: re.Match[str]) -> str:
        word = found[0]
        if word == ")" and closers:
            return closers.pop()
        if word == "(":
            closers.append(")")
        elif word.startswith("$countones"):
            closers.append("))")
            return f"$signed({word}"
        return "enum int" if word == "enum" else word

    return _UNSIGNED.sub(spelt, text)


def misread_type(texts: Iterable[str]) -> str | None:
    """A use of a type in these sources that Yosys may get wrong, if there is one."""
    text = "\n".join(texts)
    if not re.search(r"\b(?:struct|union|typedef)\b", text):
        return None
    code = re.sub(_PROSE, " ", text)
    types, signed = set(), set(_SIGNED)
    for base, name in _TYPEDEF.findall(code):
        types.add(name)
        if signed.intersection(re.findall(r"\w+", base)):
            signed.add(name)
            if re.search(rf"\b{name}\s*\[", code):
                return f"a packed array of {quoted(name)}"
    if any(signed.intersection(re.findall(r"\w+", each)) for each in _STRUCT.findall(code)):
        return "a struct with a signed member"
    types |= {"struct", "union", "enum"}
    typed = {name for name, body in _MODULE.findall(code) if types & {*_TYPED_PORT.findall(body)}}
    if name := _connected_by_position(code, typed):
        return f"the order of the ports of {quoted(name)}"
    return None


def _connected_by_position(code: str, modules: set[str]) -> str | None:
    for head in _HEAD.finditer(code):
        if head[1] or head[2] not in modules:
            continue
        depth, statement = 0, code[head.end() : code.find(";", head.end())]
        for bracket in re.finditer(r"(#\s*)?\((?=\s*(\S))|\)", statement):
            if not depth and bracket[2] not in (None, ".", ")") and not bracket[1]:
                return head[2]
            depth += -1 if bracket[0] == ")" else 1
    return None


def misread_port(log: str, texts: Iterable[str]) -> str | None:
    """A port that Yosys widened an expression to, if that may have changed its value."""
    widened = [each[:2] for each in _RESIZED.findall(log) if int(each[2]) < int(each[3])]
    if not widened:
        return None
    code = _INDEX.sub("", re.sub(_PROSE, " ", "\n".join(texts)))
    for instance, port in dict.fromkeys(widened):
        lists = re.findall(rf"(?<![\w$.]){re.escape(instance)}\s*\(([^;]*)", code)
        named = re.compile(rf"\.\s*{port}\s*\((?s:.*?)(?:,\s*\.|\Z)")
        connections = [found[0] if (found := named.search(each)) else each for each in lists]
        if not connections or any(map(_GROWS.search, connections)):
            return f"the expression at the port {quoted(f'{instance}.{port}')}"
    return None


def misread_name(log: str, design: str | None) -> str | None:
    """An interface or a dotted name that Yosys met under a user's own script, if any.

    `design` is the RTLIL of the modules in use, before any optimisation, if that is known.
    """
    if HAS_INTERFACE in (design or ""):
        return "an interface"
    names = re.findall(r"Identifier `\\(\S*\.\S*)' is implicitly declared", log)
    used = (name for name in names if design is None or f"\\{name}\n" in design)
    return next(map(quoted, used), None)
