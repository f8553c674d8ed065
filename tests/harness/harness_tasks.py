"""Tasks for the tests of the harness."""

import os
import subprocess
import time
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.jobs import publish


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


def swell():
    ballast = b"x" * (300 << 20)
    time.sleep(600)
    return len(ballast)


def fail(how):
    if how == "refuse":
        raise InputError("bad", file="f", place="line 2")
    if how == "die":
        os._exit(9)
    raise ZeroDivisionError(how)
