"""Delimited text as spreadsheets and scripts save it: what leak files and trace files share."""

import csv
import re
from collections.abc import Iterable, Iterator

from sidelock.harness.errors import InputError
from sidelock.harness.text import MAX_TEXT_BYTES

HEADER_WITHIN = 100
"""The lines in which a header is looked for."""
REMARKS = ("comment", "comments", "description", "note", "notes", "remark", "remarks", "title")
"""Fields and columns that are for people."""
ROW_NUMBERS = (
    "",
    "#",
    "id",
    "index",
    "n",
    "no",
    "no.",
    "observation",
    "row",
    "trace",
    "unnamed: 0",
)
ABSENT = ("", "-", "#n/a", "n/a", "na", "nan", "none", "null")

_NUMBER = re.compile(r"[-+\u2212]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_PADDING = " \t\n\xa0\u2009\u202f\u3000\ufeff\u200b"


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line, from 1, and its cells. A space stands for any run of white space."""
    # The limit is the whole process's, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
    if delimiter == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip(_PADDING) for cell in row]
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", place=f"line {reader.line_num}") from None


def split_line(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        return next(split_rows([line], delimiter))[1]
    return [cell.strip(_PADDING) for cell in line.split(None if delimiter == " " else delimiter)]


def parse_number(text: str) -> float | None:
    """With a decimal point or a decimal comma."""
    if not _NUMBER.fullmatch(text):
        return None
    return float(text.replace(",", ".").replace("\u2212", "-"))
