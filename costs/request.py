"""What `sidelock cost` was asked for, checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from sidelock.captures.firmware.compile import SOURCE_SUFFIXES, Compiler
from sidelock.captures.firmware.target import Calls
from sidelock.costs.figures import shape_name
from sidelock.costs.parameters import Parameters, cache_shape, merged
from sidelock.costs.shunt import Shunt
from sidelock.costs.software.custom import parse_customs
from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files import check_readable

TITLES = {
    "hardware": "Hardware",
    "processor": "Processor overhead",
    "bus": "Cache-to-cache transfers",
    "reencryption": "Re-encryption",
    "software": "Software",
    "ipsec": "IPsec",
    "session": "Sessions",
    "trace": "A captured trace",
}
"""The parts of the report, in order."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """All of it goes into the run's record."""

    parts: list[str]
    parameters: Parameters
    address_traces: list[str] = field(default_factory=list)
    program: list[str] = field(default_factory=list)
    """One ELF file, or sources if there is a `compiler`."""
    compiler: Compiler | None = None
    calls: dict[str, Calls] = field(default_factory=dict)
    """For the program, and for what it is compared with."""
    call_bytes: int | None = None
    customs: list[str] = field(default_factory=list)
    transfers: str | None = None
    pcap: str | None = None
    shunt: Shunt | None = None

    def __post_init__(self) -> None:
        parse_customs(self.customs)


def sort_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The ELF file, the sources and the address traces."""
    images, sources, traces = list[Path](), list[Path](), list[Path]()
    for path in dict.fromkeys(paths):
        check_readable(path)
        try:
            with path.open("rb") as stream:
                is_elf = stream.read(4) == b"\x7fELF"
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", file=path) from None
        (images if is_elf else sources if path.suffix in SOURCE_SUFFIXES else traces).append(path)
    if images and len(images) + len(sources) > 1:
        raise InputError("must be the only program", file=images[0], fix="Link the files first.")
    return images, sources, traces


def named_parts(only: Sequence[str]) -> set[str]:
    names = {name.strip().casefold().replace("-", "") for name in only}
    for name in sorted(names - {*TITLES, "all"}):
        fix = nearest(name, TITLES) or f"Use {', '.join(TITLES)} or all."
        raise InputError(f"unknown part {quoted(name)}", place="`only`", fix=fix)
    return names


def choose_parts(names: set[str], served: dict[str, Sequence[str]]) -> list[str]:
    """`served` gives the parts that use each option or input that was given."""
    used = {part for parts in served.values() for part in parts}
    if "trace" in names - used:
        raise InputError("the trace part needs `power_trace`", place="`only`")
    if "all" in names or not (names or used):
        names = set(TITLES) - ({"trace"} - used)
    for option, parts in served.items() if names else ():
        if names.isdisjoint(parts):
            fix = f"Add {parts[0]} to `only`."
            raise InputError(f"leaves out the part that uses {option}", place="`only`", fix=fix)
    return [part for part in TITLES if part in (names or used)]


def _plain_shapes(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(shape_name(cache_shape(text)) for text in texts))


def with_options(
    parameters: Parameters,
    caches: Sequence[str],
    bandwidths: Sequence[float],
    suites: Sequence[str],
    sizes: Sequence[int],
) -> Parameters:
    for text in suites:
        parameters.session.suite(text)
    hardware, session = parameters.hardware, parameters.session
    changes = {
        "processor": {"caches": _plain_shapes(caches or parameters.processor.caches)},
        "software": {"caches": _plain_shapes(caches or parameters.software.caches)},
        "hardware": {"bandwidths": list(bandwidths or hardware.bandwidths)},
        "session": {
            "suites": list(suites or session.suites),
            "sizes": list(sizes or session.sizes),
        },
    }
    try:
        return Parameters.model_validate(merged(parameters.model_dump(), changes))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Input ")
        raise InputError(cause, place=f"`{problem['loc'][1]}`") from None
