"""Hex as people type it, and as spreadsheets damage it."""

import re

from sidelock.cnf_gen.evidence import Bits
from sidelock.harness.errors import InputError, quoted

_PLAIN = re.compile(r"[0-9a-fA-F]+")
_SEPARATORS = re.compile(r"[\s:_,\-\u200b\ufeff]+|\\x")
_SPREADSHEET_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?e[+-][0-9]+|[0-9]+\.[0-9]+(e[0-9]+)?")
_SPREADSHEET_TEXT = re.compile(r"=\"(.*)\"|'(.*?)'?")
_AS_TEXT = "Format the column as text, or start values with 0x, and enter them again."


def parse_hex(text: str, width: int) -> Bits:
    """Hex of exactly `width` bits, in which ? is an unknown digit."""
    digits = text if _PLAIN.fullmatch(text) else _digits(text)
    if len(digits) != (width + 3) // 4:
        cause = f"{quoted(text)} has {len(digits)} hex digits, where {(width + 3) // 4} are needed"
        shortened = digits.isdigit() and len(digits) < width // 4
        hint = f"A spreadsheet may have dropped leading zeros. {_AS_TEXT}"
        raise InputError(cause, fix=hint if shortened else "Give every digit.")
    value, mask = int(digits.replace("?", "0"), 16), (1 << width) - 1
    if value > mask:
        raise InputError(f"{quoted(text)} does not fit {width} bits")
    if "?" in digits:
        mask &= int("".join("0" if digit == "?" else "f" for digit in digits), 16)
    return Bits(value, mask)


def _digits(text: str) -> str:
    plain = text.strip().lower()
    if guarded := _SPREADSHEET_TEXT.fullmatch(plain):
        plain = guarded[1] or guarded[2] or ""
    if _SPREADSHEET_NUMBER.fullmatch(plain) or plain.startswith("-"):
        cause = f"{quoted(text)} is a number, not hex; a spreadsheet may have converted it"
        raise InputError(cause, fix=_AS_TEXT)
    groups = [group.removeprefix("0x") for group in _SEPARATORS.split(plain) if group]
    digits = "".join(groups)
    if stray := re.search(r"[^0-9a-f?]", digits):
        raise InputError(f"{quoted(text)} is not hex: it has {quoted(stray[0])}")
    if "," in plain and any(len(group) % 2 for group in groups):
        raise InputError(f"{quoted(text)} looks like a formatted number, not hex", fix=_AS_TEXT)
    # Decimal bytes, such as 239 7 10 68, can have just as many digits.
    sizes = [len(group) for group in groups if group]
    if len(set(sizes)) > 1 and any(size % 2 for size in sizes[len(digits) % 2 :]):
        cause = f"{quoted(text)} is in uneven groups, so it may not be hex"
        raise InputError(cause, fix="Write two hex digits for each byte.")
    return digits


def parse_exact(text: str, width: int, place: str | None = None) -> int:
    """Hex with no unknown digit. `place`, such as an option's name, locates any error."""
    try:
        bits = parse_hex(text, width)
    except InputError as error:
        raise error.at(place=place) from None
    if bits.mask.bit_count() != width:
        cause = f"{quoted(text)} has unknown digits, and every digit is needed here"
        raise InputError(cause, place=place)
    return bits.value
