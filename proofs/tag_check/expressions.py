"""The SystemVerilog expressions in a manifest, checked and rewritten to the proof's own names."""

import re
from collections.abc import Mapping

from sidelock.harness.errors import InputError, nearest, quoted

_TOKEN = re.compile(
    r"""(?P<name>[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)
      | \d* ' [sS]? (?: [bB][01_]+ | [dD][\d_]+ | [hH][\da-fA-F_]+ ) | '[01] | \d[\d_]*
      | \$clog2 | [=!<>]= | (?!/[/*]|\(\*|\*\)) [-+*/%&|^~!<>?:,()\[\]{}\ ]""",
    re.VERBOSE | re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def names_in(expression: str) -> list[str]:
    return [token["name"] for token in _tokens(expression) if token["name"]]


def rewrite(expression: str, scope: Mapping[str, str], allowed: str) -> str:
    """Replace each name by its entry in `scope`; `allowed` says in words what that holds."""
    pieces = []
    for token in _tokens(expression):
        name = token["name"]
        if name and name not in scope:
            raise InputError(f"{quoted(name)} is not {allowed}", fix=nearest(name, scope))
        pieces.append(scope[name] if name else token[0])
    return "".join(pieces)


def _tokens(text: str) -> list[re.Match[str]]:
    """Only what can stand inside one expression, so that nothing in it reaches further."""
    text = " ".join(text.split())
    tokens: list[re.Match[str]] = []
    open_brackets: list[str] = []
    position = 0
    while position < len(text) and (token := _TOKEN.match(text, position)):
        if token[0] in _CLOSERS:
            open_brackets.append(_CLOSERS[token[0]])
        elif token[0] in _CLOSERS.values() and open_brackets[-1:] != [token[0]]:
            break
        elif token[0] in _CLOSERS.values():
            open_brackets.pop()
        elif token[0] == "," and not open_brackets:
            break
        tokens.append(token)
        position = token.end()
    if position < len(text) or open_brackets or not text:
        where = f"at {quoted(text[position:], 12)}" if position < len(text) else "at its end"
        raise InputError(f"{quoted(text)} is not an expression ({where})")
    return tokens
