"""Whether a wire can ever be high, decided by the ABC inside Yosys. It needs no invariants."""

from pathlib import Path

from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.yosys import identifier, run_yosys
from sidelock.proofs.elaboration.netlist import NETLIST


def stays_low(folder: Path, wire: str, width: int) -> list[bool]:
    """For each bit of a wire of the NETLIST in `folder`. Its formal statements are left out."""
    questions = [
        "read_aiger model.aig; "
        + "".join(f"zeropo -N {other}; " for other in range(width) if other != bit)
        + f"dprove; write_status {bit}.status"
        for bit in range(width)
    ]
    # Yosys starts ABC only to map some logic, which it wants back afterwards.
    write_atomic(folder / "ask.abc", "\n".join(["strash; &get -n", *questions, "&put; map\n"]))
    write_atomic(folder / "gate.v", "module gate(input a, b, output y); and (y, a, b); endmodule\n")
    script = [
        f"read_rtlil {NETLIST}",
        f"chformal -remove; delete t:$print; setattr -unset keep; expose w:{identifier(wire)}",
        "opt_clean; memory_nordff; memory_map; async2sync; dffunmap",
        "formalff -setundef -clk2ff -ff2anyinit; setundef -undriven -anyseq; opt -fast",
        "techmap; opt -fast; dffunmap; aigmap; opt_clean",
        "write_aiger -zinit model.aig",
        "design -reset; read_verilog gate.v; techmap; abc -script ask.abc",
    ]
    run_yosys(folder, script, {})
    answers = [(folder / f"{bit}.status").read_text().split()[0] for bit in range(width)]
    if not set(answers) <= {"snl_SAT", "snl_UNSAT"}:
        raise NoAnswerError("ABC gave no verdict")
    return [answer == "snl_UNSAT" for answer in answers]
