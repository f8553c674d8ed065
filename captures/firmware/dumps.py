"""Memory dumps and lists of bus words, with no labels."""

import itertools
import re
from pathlib import Path

from sidelock.captures.damage import reading
from sidelock.cnf_gen.evidence.hexadecimal import parse_exact
from sidelock.harness.errors import InputError
from sidelock.harness.files import check_readable
from sidelock.harness.files.text import read_text

MAX_DUMP_BYTES = 1 << 20  # each of its stretches is run through the cipher
_MAX_LIST_BYTES = 4 << 20
_LEAST_BYTES = 8
"""So many values, all below 256, are a list of bytes."""

_COMMENT = re.compile(r"#.*|//.*")
_ADDRESS = re.compile(r"^\s*(?:0x)?[0-9a-f]+\s*(?:<[^>]*>)?:(?=\s)", re.IGNORECASE)
_NO_DATA = re.compile(r"addr|offset|time|cycle|index", re.IGNORECASE)
_DATA = re.compile(r"data|word|value", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,;\"|\u200b]+")
_HEX = re.compile(r"0x[0-9a-f]+|[0-9a-f]{6,}", re.IGNORECASE)

_Line = tuple[int, list[str]]


def read_dump(path: Path) -> bytes:
    check_readable(path, MAX_DUMP_BYTES)
    with reading(path):
        data = path.read_bytes()
    if not data:
        raise InputError("is empty", file=path)
    if len(data) >= 32 and re.fullmatch(rb"[\t\r\n -~]+|\xff\xfe([\t\r\n -~]\0)+", data):
        raise InputError("is text, not raw memory", file=path, fix="Give hex words with `words`.")
    return data


def _lines(path: Path) -> list[_Line]:
    """From the first line of words on, without the columns that a header gives to other things."""
    lines, header = list[_Line](), list[str]()
    for number, line in enumerate(read_text(path, _MAX_LIST_BYTES).split("\n"), 1):
        items = list(filter(None, _SEPARATORS.split(_ADDRESS.sub("", _COMMENT.sub("", line)))))
        kept = [item for item in items if item != "="]
        if len(kept) == len(header):
            kept = [item for item, name in zip(kept, header, strict=True) if _is_data(name)]
        elif header and 0 < len(kept) < len(header) and items != line.split():
            cause = f"has {len(kept)} cells where the header has {len(header)}"
            raise InputError(cause, file=path, place=f"line {number}", fix="Fill it, or delete it.")
        are_words = [bool(_HEX.fullmatch(item.strip("='"))) for item in kept]
        # A title may hold a date or an address, but a line of mostly words is no title.
        if kept and (lines or are_words[0] or 2 * sum(are_words) > len(kept)):
            lines.append((number, kept))
        elif not lines and _is_header(line, items):
            header = items
    return lines


def _is_data(name: str) -> bool:
    return bool(_DATA.search(name)) and not _NO_DATA.search(name)


def _is_header(line: str, names: list[str]) -> bool:
    """A title may name addresses and words too, but among other words, with spaces between."""
    is_known = all(_NO_DATA.search(name) or _DATA.search(name) for name in names)
    is_delimited = len(re.split("[,;\t|]", line)) == len(names)
    has_both = any(map(_is_data, names)) and any(map(_NO_DATA.search, names))
    return has_both and (is_known or is_delimited)


def _start_with_addresses(lines: list[_Line]) -> bool:
    """Whether most lines start with the last one's start plus the size of its other words."""
    if not all(re.fullmatch("(0x)?[0-9a-f]+", items[0], re.IGNORECASE) for _, items in lines):
        return False
    follows = [
        len(before) > 1 and int(after[0], 16) - int(before[0], 16) == 4 * (len(before) - 1)
        for (_, before), (_, after) in itertools.pairwise(lines)
    ]
    return 2 * sum(follows) > len(follows)


def read_words(path: Path) -> bytes:
    """32-bit words in hex, as the memory of a little-endian processor would hold them.

    Titles above the first word, comments, and addresses are skipped.
    """
    data, listed = bytearray(), list[str]()
    lines = _lines(path)
    if _start_with_addresses(lines):
        lines = [(number, items[1:]) for number, items in lines]
    for number, items in lines:
        listed += filter(_HEX.fullmatch, items)
        for item in items:
            # A prefix shows that it is hex, so leading zeros may be left out.
            digits = item[2:].zfill(8) if item[:2].lower() == "0x" and item[2:] else item
            try:
                data += parse_exact(digits, 32).to_bytes(4, "little")
            except InputError as error:
                raise error.at(path, f"line {number}") from None
        if len(data) > MAX_DUMP_BYTES:
            raise InputError(f"has more than {MAX_DUMP_BYTES // 4:,} words", file=path)
    if not data:
        raise InputError("has no words", file=path, fix="Write 32-bit words as eight hex digits.")
    if len(listed) >= _LEAST_BYTES and all(len(item) <= len("0xff") for item in listed):
        raise InputError("lists bytes, not 32-bit words", file=path, fix="Give a raw `dump`.")
    return bytes(data)
