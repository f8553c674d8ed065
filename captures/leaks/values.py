"""One wire's value in a leak file."""

from collections.abc import Iterable

from sidelock.captures.leaks.document import WrittenValue
from sidelock.captures.leaks.inexact import parse_rates, parse_weights, with_flips
from sidelock.cnf_gen.circuit import to_hex
from sidelock.cnf_gen.evidence import Bits, Likelihood, OneOf, Value
from sidelock.cnf_gen.evidence.hexadecimal import parse_exact, parse_hex
from sidelock.harness.errors import InputError, nearest, quoted

MAX_OPTIONS = 1 << 16

_FORMS = 'Use hex, {"value": …} with a mask or flip, {"one_of": […]} or {"hw": […]}.'
_COMPANIONS = {"value": ("mask", "flip"), "one_of": ("mask",), "hw": ("tolerance",)}
_FIELDS = ("value", "one_of", "hw", "mask", "flip", "tolerance")


class Fields(list[tuple[str, object]]):
    """A JSON object with its keys as written, so that a repeated one can be located."""

    def by_name(self, allowed: Iterable[str]) -> dict[str, object]:
        named: dict[str, object] = {}
        for key, value in self:
            name = key.strip().lower()
            if name not in allowed:
                raise InputError(f"unknown field {quoted(key)}", fix=nearest(name, allowed))
            if name in named:
                raise InputError(f"the field {quoted(key)} is given twice", fix="Keep one.")
            named[name] = value
        return named


class JsonNumber(str):
    """A JSON number, as written."""


def hex_text(raw: object) -> str:
    if isinstance(raw, JsonNumber):
        cause = f"{quoted(raw)} is a number, so its digits may not be the hex that was meant"
        raise InputError(cause, fix="Write hex in quotes.")
    if not isinstance(raw, str):
        raise InputError("is not a string of hex digits", fix=_FORMS)
    return raw


def parse_value(raw: object, width: int, ignored: int = 0) -> Value | Likelihood:
    """The constraint that a JSON value states. The bits set in `ignored` don't count."""
    if not isinstance(raw, Fields):
        return _restricted([parse_hex(hex_text(raw), width)], ~ignored)
    fields = raw.by_name(_FIELDS)
    if len(kinds := [kind for kind in _COMPANIONS if kind in fields]) != 1:
        raise InputError("needs one of value, one_of and hw", fix=_FORMS)
    if stray := [name for name in fields if name not in (kinds[0], *_COMPANIONS[kinds[0]])]:
        raise InputError(f"{stray[0]} cannot go with {kinds[0]}", fix=_FORMS)
    if "hw" in fields:
        return parse_weights(fields["hw"], fields.get("tolerance"), width, ignored)
    words = [fields["value"]] if "value" in fields else fields["one_of"]
    if type(words) is not list or not 0 < len(words) <= MAX_OPTIONS:
        raise InputError(f"one_of needs a list of 1 to {MAX_OPTIONS:,} words")
    mask = parse_exact(hex_text(fields["mask"]), width) if "mask" in fields else -1
    value = _restricted([parse_hex(hex_text(word), width) for word in words], mask & ~ignored)
    if "flip" in fields and isinstance(value, Bits):
        return with_flips(value, parse_rates(fields["flip"]))
    return value


def _restricted(options: list[Bits], mask: int) -> Value:
    if len(options) == 1:
        return Bits(options[0].value & mask, options[0].mask & mask)
    masks = {option.mask & mask for option in options}
    if len(masks) > 1:
        raise InputError("the words of one_of have ? in different places", fix="Use the same.")
    values = tuple(dict.fromkeys(option.value & mask for option in options))
    return OneOf(values, masks.pop()) if len(values) > 1 else Bits(values[0], masks.pop())


def format_value(value: Value, width: int) -> str | WrittenValue:
    """A value with no unknown bits, as a JSON leak file has it."""
    if isinstance(value, Bits):
        return to_hex(value.value, width)
    return {"one_of": [to_hex(option, width) for option in value.options]}
