"""Any RTL, unrolled with nothing driving it."""

from collections.abc import Sequence
from pathlib import Path

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.netlist import RTL_SUFFIXES, shipped_manifest
from sidelock.cnf_gen.netlist.manifest import CoreManifest, read_core
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.cnf_gen.netlist.unroll import MAX_CYCLES, Unroller
from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources


def read_design(names: Sequence[str], top: str | None) -> tuple[CoreManifest, Sources]:
    """The design of a manifest, or of RTL files. Its top defaults to the first file's name."""
    paths = [shipped_manifest(name) or Path(name) for name in names]
    if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
        manifest, sources = read_core(paths[0])
        return manifest.model_copy(update={"top": top, "parameters": {}} if top else {}), sources
    for path in paths:
        if path.suffix.lower() not in RTL_SUFFIXES:
            fix = "Give .v, .sv, .vhd or .f files, or one manifest."
            raise InputError("is not RTL", file=path, fix=fix)
    sources = Sources.named(names, Path())
    return CoreManifest(sources=list(names), top=top or paths[0].stem), sources


def unroll_free(names: Sequence[str], top: str | None, cycles: int) -> Circuit:
    """Every input is free in every cycle, and so is each flip-flop without an initial value."""
    if cycles > MAX_CYCLES:
        raise InputError(f"must be at most {MAX_CYCLES:,}", place="`cycles`")
    design, sources = read_design(names, top)
    try:
        netlist = synthesise(sources, design.top, design.parameters, design.defines)
    except InputError as error:
        raise error.at(names[0]) from None
    unroller = Unroller(netlist, CircuitBuilder(netlist.top))
    unroller.free_initial_state()
    for _ in range(cycles):
        unroller.step()
    return unroller.build()
