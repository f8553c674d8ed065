"""Finding and running Yosys and SymbiYosys: a native install if there is one, else YoWASP.

Both run inside a job's folder on relative paths, because YoWASP has a private temp directory in
which files named by absolute path silently vanish. `sources.py` brings the user's files there.
Neither call has a time limit: make them in a job, which the harness can kill.
"""

import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from sidelock.harness.errors import InputError, install_hint, quoted
from sidelock.harness.files import check_room, write_atomic
from sidelock.harness.jobs import NoAnswerError, call
from sidelock.harness.progress import note

if TYPE_CHECKING:
    from sidelock.harness.run import Run

_NATIVE = {"YOSYS": "yosys", "SMTBMC": "yosys-smtbmc", "WITNESS": "yosys-witness", "SBY": "sby"}
_HOLDER = "sidelock_parameters"
_FIRST_RUN = "Preparing to run"
_ERROR = re.compile(r"(?:(\S+?):(\d+)(?:[.\d-]*): )?ERROR: ?(.*)")
_PROBLEM = re.compile(r"Warning: (.*(?:no driver|conflicting drivers|logic loop).*)")
_DECORATION = re.compile(r"\$paramod(?:\$[0-9a-f]+)?|\$abstract|\\\w+=s?\d+'[01]+|\\")
_CRASH = re.compile(r"^(?:Assert(?!ion failed: selection)|Exception)|bad_alloc")


def _search_path() -> str:
    # The environment's own programs, z3 among them, are found even when it is not activated.
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@cache
def _programs() -> dict[str, str]:
    """One matched set of programs: a native Yosys without its sby is not used."""
    for prefix in ("", "yowasp-"):
        programs = {variable: prefix + name for variable, name in _NATIVE.items()}
        if all(map(is_installed, programs.values())):
            return programs
    raise InputError("this needs Yosys, from the rtl extra", fix=install_hint("rtl"))


def is_installed(program: str) -> bool:
    return shutil.which(program, path=_search_path()) is not None


def _environment() -> dict[str, str]:
    environment = os.environ | _programs() | {"PATH": _search_path()}
    # Under make, sby would wait on a job server whose pipes it has not inherited.
    environment.pop("MAKEFLAGS", None)
    return environment


def _run(command: Sequence[str], folder: Path) -> subprocess.CompletedProcess[str]:
    done = _logged(command, folder)
    check_room(folder)  # without room, Yosys cuts its files short and still succeeds
    return done


def _logged(command: Sequence[str], folder: Path | None) -> subprocess.CompletedProcess[str]:
    """The first call on a machine compiles YoWASP, and says so."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        lines = []
        for line in process.stdout or ():
            if line.startswith(_FIRST_RUN):
                note("Compiling Yosys, once only: about a minute.")
            else:
                lines.append(line)
    return subprocess.CompletedProcess(command, process.returncode, "".join(lines))


@cache
def yosys_version() -> str:
    """Which Yosys is in use."""
    command = [_programs()["YOSYS"], "-V"]
    process = _logged(command, None)
    last = process.stdout.strip().rpartition("\n")[2]
    if process.returncode < 0:
        raise NoAnswerError(f"Yosys was killed by signal {-process.returncode}")
    if process.returncode:
        raise InputError(f"{command[0]} does not start: {last}", fix=install_hint("rtl"))
    return last.partition(" (")[0].strip()


def require_yosys() -> None:
    _programs()


def start_yosys(run: "Run") -> str | None:
    """Its version, from a job, so that the run's timeout holds while YoWASP compiles.

    Call it before other jobs, or each would compile it. None if it did not get that far.
    """
    return run.value(call(yosys_version).repeated())


def identifier(name: str) -> str:
    """A module's or parameter's name, once it is known to mean nothing else in a script."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name):
        raise InputError(f"{quoted(name)} is not a plain Verilog name")
    return name


def elaborate(top: str, parameters: Mapping[str, int]) -> str:
    """Commands that build the hierarchy under `top`, and refuse a missing module or port.

    Parameters are set on an instance. `-chparam` would make them unsigned, and crashes on a top
    that Yosys elaborates twice, as when a word of an array is wired to a port.
    """
    if not parameters:
        return f"hierarchy -check -top {identifier(top)}"
    settings = ", ".join(f".{identifier(n)}({constant(value)})" for n, value in parameters.items())
    holder = f"module {_HOLDER}; \\{identifier(top)} #({settings}) top (); endmodule"
    commands = [
        f"read_verilog -defer <<END\n{holder}\nEND",
        f"hierarchy -check -top {_HOLDER}",
        f"setattr -mod -set top 1 {_HOLDER}/top %M",
        f"delete {_HOLDER}",
        f"rename -top {top}",
    ]
    return "\n".join(commands)


def constant(value: int) -> str:
    """A parameter's value, as a signed literal that is wide enough."""
    width = max(32, value.bit_length() + 1)
    return f"{width}'sh{value % (1 << width):x}"


def run_yosys(folder: Path, script: Sequence[str], origins: Mapping[str, Path]) -> str:
    """Run the commands in `folder` and return the warnings. `origins` is as for `yosys_error`."""
    write_atomic(folder / "script.ys", "".join(f"{command}\n" for command in script))
    done = _run([_programs()["YOSYS"], "-q", "-s", "script.ys"], folder)
    if done.returncode:
        if error := yosys_error(done.stdout, origins):
            raise error
        yosys_version()  # says so if Yosys does not start at all
        last = done.stdout.strip().rpartition("\n")[2][:300] or f"status {done.returncode}"
        raise NoAnswerError(f"Yosys stopped ({last})")
    return done.stdout


def run_sby(folder: Path, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Run SymbiYosys in `folder`. Its log is the result's `stdout`."""
    return _run([_programs()["SBY"], *arguments], folder)


def yosys_error(log: str, origins: Mapping[str, Path]) -> InputError | None:
    """The first fault that Yosys found with its input, if any, in a log of its own or of sby.

    `origins` gives the user's path for each name in the job's folder.
    """
    error = _ERROR.search(log)
    if error is None or _CRASH.search(error[3]):
        return None
    name, line, cause = error.groups()
    if "check -assert" in cause and (problems := _PROBLEM.findall(log)):
        more = f" (and {len(problems) - 1} more problems)" if len(problems) > 1 else ""
        cause = problems[0].rstrip(".:") + more
    cause = _DECORATION.sub("", cause).strip().rstrip(".!")
    cause = re.sub(
        r"[\w.-]+(?=:\d)", lambda staged: str(origins.get(staged[0], staged[0])), cause[:500]
    )
    if name is None:
        return InputError(cause)
    return InputError(cause, file=origins.get(Path(name).name, name), place=f"line {line}")
