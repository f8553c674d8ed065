"""Reading what Yosys's own front end cannot: file lists, SystemVerilog, SVA and VHDL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

VHDL_SUFFIXES = (".vhd", ".vhdl")
RTL_SUFFIXES = (".v", ".sv", *VHDL_SUFFIXES)
LIST_SUFFIXES = (".f", ".flist")
LIBERTY_SUFFIXES = (".lib", ".liberty")
CONVERTED = "from_vhdl.sv"
"""The file of all that GHDL made of a design's VHDL."""
LIBRARY_MARK = "sidelock_library"
"""The attribute of a Liberty file's cells, and of every gate and wire inside them."""
FOLDED_MARK = "sidelock_folded"
"""The attribute of a wire that may have fed a gate which its front end left out, and says where."""


@dataclass(frozen=True)
class Reading:
    """A design to elaborate, from files that are in a job's folder."""

    units: Sequence[str]
    top: str
    parameters: Mapping[str, int]
    formal: bool = False
    """Whether its statements count. FORMAL is then defined, and otherwise SYNTHESIS."""
    apart: str | None = None
    """An instance that is to be replaced, so that the modules inside it may be missing.

    Other code will then be written against the design, so its parameters become wires.
    """
    multiclock: bool = False
    split: Sequence[str] = ()
    """Struct ports, of the top module or the one apart, whose members are each to be a port."""
    every_gate: bool = False
    """Whether a gate is built even if it cannot change a value, as in `a & 0` or `s ? a : a`."""
    free_cases: bool = False
    """Whether a `unique case`, or the like, gives x where it breaks its promise. Proofs need it."""
