"""Running one check as the command that a user would type, and judging what it found."""

import json
import os
import subprocess
import sys

from sidelock.harness.exits import BAD_INPUT, UNDECIDED
from sidelock.harness.jobs import Json
from sidelock.harness.progress import WARNING


def run_command(arguments: list[str], directory: str) -> Json:
    """A process of its own, so that paths start at the project and a kill ends all of it."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "sidelock", *map(_as_bytes, arguments)],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    try:
        result = json.loads(done.stdout)
    except ValueError:
        last = "".join(done.stderr.strip().splitlines()[-1:]) or f"it ended with {done.returncode}"
        result = {"status": "error", "error": {"message": last}}
    fields = ("status", "verdict", "reason", "error", "complete", "expect", "report", "sarif")
    return {name: result[name] for name in fields if name in result} | {
        "exit_code": done.returncode,
        "detail": _with_basis(_detail(result), result),
        "warnings": _warnings(result, done.stderr),
    }


def _warnings(result: Json, log: str) -> list[str]:
    """Those about the result, and those that the run gave on its way."""
    logged = (line for line in log.splitlines() if line.startswith(WARNING))
    stated = [*result.get("warnings", []), *result.get("notes", [])]
    return list(dict.fromkeys([*stated, *(line.removeprefix(WARNING) for line in logged)]))


def _as_bytes(argument: str) -> bytes:
    try:
        return os.fsencode(argument)
    except UnicodeEncodeError:  # the project file is UTF-8 in any locale
        return argument.encode(errors="surrogateescape")


def _with_basis(detail: str, result: Json) -> str:
    """A check's one line must not pass for a measurement when it is none."""
    if not result.get("simulated") and result.get("basis") != "emulated":
        return detail
    basis = "simulated" if result.get("simulated") else "emulated"
    return f"{detail} ({basis})" if detail else basis


def _detail(result: Json) -> str:
    if result.get("error", {}).get("place") == "--key":
        return "--key is not a key of this cipher, in hex"  # the command's own message quotes it
    if "error" in result:
        return str(result["error"]["message"]).removeprefix("error: ").removeprefix("Error: ")
    if "observers" in result:
        verdicts = (f"{name}: {each['verdict']}" for name, each in result["observers"].items())
        return ", ".join(verdicts).replace("_", " ")
    if "properties" in result:
        statuses = [each["status"] for each in result["properties"]]
        return "properties: " + ", ".join(
            f"{statuses.count(s)} {s}" for s in dict.fromkeys(statuses)
        )
    if "enabling" in result:
        return f"{len(result['enabling'])} minimal enabling sets"
    return str(result.get("reason") or "")


def judge(answer: Json, expect: str | None) -> str:
    """passed, failed, undecided or error. With nothing expected, only exit status 0 passes."""
    code, words = answer["exit_code"], {answer.get("status"), answer.get("verdict")}
    if "error" in answer:
        return "error" if code == BAD_INPUT else "undecided"
    if expect is None and code == 0:
        return "passed"
    if answer["status"] == "undecided" or answer.get("complete") is False:
        return "undecided"
    # The status of `prove --expect` hides a property that its manifest expects otherwise.
    if expect in words - {None} and not (answer.get("expect") and code):
        return "passed"
    return "undecided" if code == UNDECIDED else "failed"
