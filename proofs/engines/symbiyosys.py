"""One run of SymbiYosys, and what its log says."""

import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.yosys import run_sby, yosys_error
from sidelock.proofs.engines.contradiction import ContradictionError
from sidelock.proofs.engines.interface import EngineAnswer

_DONE = re.compile(r"DONE \((\w+), rc=\d+\)\s*\Z")
_NAME = r"([^:\n]+): (\S+)(?: \((\S+)\))?"
_PATH_PART = re.compile(r"\\(\S*) |([^.]+)")
_MISSING = re.compile(r"SMT Solver '(\S+)' not found|(\S+): (?:command )?not found")
_YOSYS_FAULT = re.compile(r"\] (?:base|prep|smt2\w*|aig\w*|btor\w*): (.*ERROR:.*)")


def run_config(folder: Path, config: str, origins: Mapping[str, Path]) -> EngineAnswer:
    """Run a configuration without tasks. Its working folder is `folder`/task."""
    write_atomic(folder / "task.sby", config)
    smtbmc = shlex.join([sys.executable, "-P", "-m", "sidelock.proofs.engines.smtbmc_launcher"])
    log = run_sby(folder, ["-f", "-j", "1", "--smtbmc", smtbmc, "task.sby"]).stdout

    done = _DONE.search(log)
    status = done[1] if done else "ERROR"
    if status not in ("PASS", "FAIL", "UNKNOWN"):
        raise _explain(log, origins)
    if status == "UNKNOWN" and "returned pass for basecase" not in log:
        raise NoAnswerError("the engine gave no verdict")

    traces = sorted((folder / "task").glob("engine_*/trace.vcd"))
    covers = re.findall(rf"Reached cover statement in step (\d+) at {_NAME}", log)
    failed = [_full_name(*name) for name in re.findall(rf"Assert failed in {_NAME}", log)]
    return EngineAnswer(
        status="PASS" if status == "PASS" else "FAIL" if status == "FAIL" else "UNKNOWN",
        failed=list(dict.fromkeys(failed)),
        reached={_full_name(*name): int(step) for step, *name in covers},
        vcd=traces[0].read_text(errors="replace") if status == "FAIL" and traces else None,
    )


def _full_name(path: str, label: str, cell: str) -> str:
    """Of a statement, as it is in the flattened design. `path` starts with the top module."""
    instances = [escaped or plain for escaped, plain in _PATH_PART.findall(path)]
    return ".".join([*instances[1:], cell or label])


def _explain(log: str, origins: Mapping[str, Path]) -> Exception:
    if "PREUNSAT" in log:
        step = re.findall(r"Checking assumptions in step (\d+)", log)[-1]
        return ContradictionError(int(step))
    if missing := _MISSING.search(log):
        program = missing[1] or missing[2]
        return InputError(f"the program {program} is not installed", fix="Put it on PATH.")
    if (fault := _YOSYS_FAULT.search(log)) and (error := yosys_error(fault[1], origins)):
        return error
    refusal = re.search(r"ERROR: (.*)", log)
    # Before any engine starts, an error is the file's, unless a program died.
    is_early = "engine_0" not in log and "task failed" not in log
    if refusal and (is_early or "Unused option" in refusal[1]):
        return InputError(refusal[1].rstrip("."))
    if "DONE (TIMEOUT" in log:
        return NoAnswerError("out of time, by the file's own `timeout`")
    faults = re.findall(r"(?:ERROR: |Unexpected |SMT Solver ).*", log) or log.splitlines()[-1:]
    return NoAnswerError(f"the solver stopped: {faults[0] if faults else 'no output'}")
