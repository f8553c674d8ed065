"""Plain text for the terminal."""

from collections.abc import Sequence

from sidelock.harness.errors import InputError, quoted


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def names(option: str) -> list[str]:
    """The items of a comma-separated option."""
    return [name.strip() for name in option.replace(";", ",").split(",") if name.strip()]


def whole_numbers(option: str, place: str) -> list[int]:
    for item in (items := names(option)):
        if not (item.isascii() and item.isdigit() and len(item) < 19):
            cause = f"{quoted(item)} is not a whole number"
            raise InputError(cause, place=place, fix="Write them as in 4,256,1024.")
        if (item.startswith("0") and item.strip("0")) or (len(items) > 1 and not item.strip("0")):
            cause = "a comma separates numbers here, not thousands"
            raise InputError(cause, place=place, fix="Write them as in 4,256,1024.")
    return list(map(int, items))
