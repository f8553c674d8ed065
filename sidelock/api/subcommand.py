"""Running one check as the command that a user would type."""

import json
import os
import subprocess
import sys
from collections.abc import Callable

import sidelock
from sidelock.api.command import result_of
from sidelock.api.result import Result
from sidelock.harness.progress import WARNING
from sidelock.harness.records import from_json
from sidelock.project.outcomes import Ending


def run_command(arguments: list[str], directory: str) -> Ending:
    """A process of its own, so that paths start at the project and a kill ends all of it."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "sidelock", *map(_as_bytes, arguments)],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    log, code = done.stderr.strip().splitlines(), done.returncode
    warnings = [line.removeprefix(WARNING) for line in log if line.startswith(WARNING)]
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        answer = {"error": {"message": log[-1] if log else f"it ended with {code}"}}
    if error := answer.get("error"):
        detail = error["message"].removeprefix("error: ").removeprefix("Error: ")
        if error.get("place") == "--key":  # whose message quotes it
            detail = "--key is not a key of this cipher, in hex"
        return Ending(exit_code=code, status="error", detail=detail, warnings=warnings)
    result: Result = from_json(answer, result_of(_function(arguments)))
    # A check's one line must not pass for a measurement when it is none.
    basis = "simulated" if answer.get("simulated") else answer.get("basis")
    return Ending(
        exit_code=code,
        status=result.status,
        detail=f"{result.summary} ({basis})"
        if result.summary and basis
        else result.summary or basis or "",
        is_decided=result.is_decided,
        conclusions=result.conclusions,
        warnings=list(dict.fromkeys([*result.remarks, *warnings])),
        report=str(result.report),
        sarif=answer.get("sarif"),
    )


def _function(arguments: list[str]) -> Callable[..., Result]:
    command, flags = arguments[0], {each.partition("=")[0] for each in arguments}
    is_dump = command == "audit" and flags & {"--dump", "--words"}
    function: Callable[..., Result] = getattr(
        sidelock, "audit_dump" if is_dump else command.replace("-", "_")
    )
    return function


def _as_bytes(argument: str) -> bytes:
    try:
        return os.fsencode(argument)
    except UnicodeEncodeError:  # the project file is UTF-8 in any locale
        return argument.encode(errors="surrogateescape")
