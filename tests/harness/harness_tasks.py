"""Tasks for the tests of the harness."""

import errno
import os
import subprocess
import tempfile
import time
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import replacing
from sidelock.harness.jobs import NoAnswerError, call, in_parts, publish


def note(log, value):
    print("noise that must not reach the protocol")
    with Path(log).open("a") as file:
        file.write(f"{value}\n")
    return {"value": value, "pid": os.getpid()}


def spin(pid_file=None):
    publish("so far")
    if pid_file:
        # In a group of its own, as SymbiYosys starts its solvers.
        child = subprocess.Popen(["sleep", "600"], process_group=0)
        Path(pid_file + ".part").write_text(f"{os.getpid()} {child.pid}")
        Path(pid_file + ".part").rename(pid_file)
    return sum(range(10**15))  # never lets go of the interpreter, like a solver


def spin_while_writing(output, pid_file):
    with tempfile.TemporaryDirectory(), replacing(Path(output)) as draft:
        draft.write_text("half")
        return spin(pid_file)


def signal_self(log, number, times):
    note(log, number)
    if len(Path(log).read_text().split()) <= times:
        os.kill(os.getpid(), number)
    return "survived"


def swell():
    ballast = b"x" * (300 << 20)
    time.sleep(600)
    return len(ballast)


def fail(how):
    if how == "refuse":
        raise InputError("bad", file="f", place="line 2")
    if how == "die":
        os._exit(9)
    if how == "no answer":
        raise NoAnswerError("the solver stopped")
    if how == "no room":
        try:
            raise OSError(errno.ENOSPC, "in a library")
        except OSError as error:
            raise RuntimeError("its own error") from error
    raise ZeroDivisionError(how)


def square(log, value, seconds=0.0):
    note(log, f"{value} {os.getppid()}")
    time.sleep(seconds)
    return value**2


def sum_of_squares(log, count, seconds, stall=None):
    parts = [{"log": log, "value": value, "seconds": seconds} for value in range(count)]
    total = sum(in_parts([call(square, **part) for part in parts], lambda at: square(**parts[at])))
    return spin() if stall and Path(stall).exists() else total


def join_files(paths, output=None):
    if missing := [path for path in paths if not Path(path).exists()]:
        raise InputError("is missing", file=missing[0])
    text = "".join(Path(path).read_text() for path in paths)
    if output:
        Path(output).write_text(text)
    copies = [not Path(path).is_symlink() and "/sidelock-" in str(Path.cwd()) for path in paths]
    return {"text": text[:20], "length": len(text), "paths": paths, "copies": copies}
