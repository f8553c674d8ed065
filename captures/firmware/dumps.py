"""Memory dumps and lists of bus words, with no labels."""

import re
from pathlib import Path

from sidelock.captures.damage import reading
from sidelock.cnf_gen.hexadecimal import parse_exact
from sidelock.harness.errors import InputError
from sidelock.harness.files import check_readable
from sidelock.harness.text import read_text

MAX_DUMP_BYTES = 1 << 20
_MAX_LIST_BYTES = 4 << 20
_LEAST_BYTES = 8
"""So many values, all below 256, are a list of bytes."""

_COMMENT = re.compile(r"#.*|//.*")
_ADDRESS = re.compile(r"^\s*(?:0x)?[0-9a-f]+\s*(?:<[^>]*>)?:(?=\s)", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,;\"|\u200b]+")
_HEX = re.compile(r"0x[0-9a-f]+|[0-9a-f]{6,}", re.IGNORECASE)


def read_dump(path: Path) -> bytes:
    check_readable(path, MAX_DUMP_BYTES)
    with reading(path):
        data = path.read_bytes()
    if not data:
        raise InputError("is empty", file=path)
    if len(data) >= 32 and re.fullmatch(rb"[\t\r\n -~]+|\xff\xfe([\t\r\n -~]\0)+", data):
        raise InputError("is text, not raw memory", file=path, fix="Give hex words with --words.")
    return data


def read_words(path: Path) -> bytes:
    """32-bit words in hex, as the memory of a little-endian processor would hold them.

    Titles above the first word, comments, and an `address:` at the start of a line are skipped.
    """
    data, listed = bytearray(), list[str]()
    for number, line in enumerate(read_text(path, _MAX_LIST_BYTES).split("\n"), 1):
        items = list(filter(None, _SEPARATORS.split(_ADDRESS.sub("", _COMMENT.sub("", line)))))
        are_words = [bool(_HEX.fullmatch(item.strip("='"))) for item in items]
        # A title may hold a date or an address, but a line of mostly words is no title.
        if not data and not any(are_words[:1]) and 2 * sum(are_words) <= len(items):
            continue
        listed += filter(_HEX.fullmatch, items)
        for item in items:
            # A prefix shows that it is hex, so leading zeros may be left out.
            digits = item[2:].zfill(8) if item[:2].lower() == "0x" and item[2:] else item
            try:
                data += parse_exact(digits, 32).to_bytes(4, "little") if item != "=" else b""
            except InputError as error:
                raise error.at(path, f"line {number}") from None
        if len(data) > MAX_DUMP_BYTES:
            raise InputError(f"has more than {MAX_DUMP_BYTES // 4:,} words", file=path)
    if not data:
        raise InputError("has no words", file=path, fix="Write 32-bit words as eight hex digits.")
    if len(listed) >= _LEAST_BYTES and all(len(item) <= len("0xff") for item in listed):
        raise InputError("lists bytes, not 32-bit words", file=path, fix="Give a raw --dump.")
    return bytes(data)
