"""Kill a command, fill its disk or start it twice; then resume, and compare with an unbroken run.

All that is asserted holds at whatever moment a signal lands, so a busy machine only moves it.
Each command meets one fault. SIDELOCK_FAULT_SEEDS=1,2 gives each every fault, once a seed.
"""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial

import psutil
import pytest
from faults.cases import CASES, write_inputs
from faults.trial import Trial

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into Linux's processes")

BAD_INPUT, UNDECIDED, INTERRUPTED = 2, 3, 130


@dataclass(frozen=True)
class Unbroken:
    decided: tuple
    written: dict
    files: list
    seconds: float


def _strike(trial, unbroken, rng, number, victims):
    """Signal one of `victims(command)` at a random moment, or as soon after as there is one."""
    command = trial.start()
    moment = trial.await_run(command) + rng.random() * unbroken.seconds
    while command.poll() is None:
        with suppress(psutil.Error):
            if time.monotonic() >= moment and (found := victims(psutil.Process(command.pid))):
                rng.choice(found).send_signal(number)
                break
        time.sleep(0.01)
    return trial.end(command)[0]


def kill_command(trial, unbroken, rng, number):
    ending = _strike(trial, unbroken, rng, number, lambda command: [command])
    if ending.code == INTERRUPTED:
        assert ending.messages[0].startswith("Interrupted.")
    elif ending.code != -signal.SIGKILL:
        assert trial.decided(ending) == unbroken.decided


def kill_worker(trial, unbroken, rng, number):
    """Its job runs again, so the command goes on to its answer."""
    ending = _strike(trial, unbroken, rng, number, psutil.Process.children)
    assert trial.decided(ending) == unbroken.decided


def kill_program(trial, unbroken, rng):
    """A watchdog, a solver, Yosys, a compiler, or a command of a project."""

    def below_workers(command):
        return [each for worker in command.children() for each in worker.children(recursive=True)]

    ending = _strike(trial, unbroken, rng, signal.SIGKILL, below_workers)
    if ending.code != UNDECIDED and "undecided" not in str(trial.decided(ending)):
        assert trial.decided(ending) == unbroken.decided


@contextmanager
def _small_disk(folder, kib):
    mount = ["mount", "-t", "tmpfs", "-o"]
    if subprocess.run([*mount, f"size={kib}k", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("may not mount a small disk")
    try:
        yield lambda: subprocess.run([*mount, "remount,size=256m", "tmpfs", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(trial, unbroken, rng, place):
    kib = round(4 * 2 ** rng.uniform(0, {"runs": 8, "made": 11, "cache": 3, "tmp": 9}[place]))
    make_room = trial.enter_context(_small_disk(trial.folder / place, kib))
    (ending,) = trial.end(trial.start())
    if ending.code == BAD_INPUT and place != "cache":
        assert any(sign in str(ending.result) for sign in ("No space left", "MiB free", "NoSpace"))
    else:
        assert trial.decided(ending) == unbroken.decided
    make_room()


def share_folder(trial, unbroken, rng):
    first = trial.start()
    time.sleep(rng.random() ** 3 * unbroken.seconds)
    endings = trial.end(first, trial.start())
    admitted = [each for each in endings if "in use by another run" not in str(each.messages)]
    assert admitted
    assert [trial.decided(each) for each in admitted] == [unbroken.decided] * len(admitted)


def share_files(trial, unbroken, rng):
    """Two runs with one output and one cache."""
    first = trial.start()
    time.sleep(rng.random() ** 3 * unbroken.seconds)
    endings = trial.end(first, trial.start("runs/second"))
    assert [trial.decided(each) for each in endings] == [unbroken.decided] * 2


SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
FAULTS = {
    **{f"command-{each.name}": partial(kill_command, number=each) for each in SIGNALS},
    **{f"worker-{each.name}": partial(kill_worker, number=each) for each in SIGNALS},
    "program-SIGKILL": kill_program,
    **{f"full-{each}": partial(fill, place=each) for each in ("runs", "made", "cache", "tmp")},
    "same-folder": share_folder,
    "same-files": share_files,
}
QUICK = {"recover": "command-SIGKILL", "convert": "worker-SIGKILL"}
SLOW = {
    "recover-slices": "command-SIGINT",
    "recover-faults": "worker-SIGKILL",
    "enabling-sets": "command-SIGKILL",
    "enabling-faults": "command-SIGKILL",
    "experiments": "command-SIGTERM",
    "prove": "program-SIGKILL",
    "prove-flow": "command-SIGKILL",
    "probe": "worker-SIGKILL",
    "forge": "same-folder",
    "capture": "full-made",
    "capture-firmware": "command-SIGKILL",
    "dpa": "worker-SIGTERM",
    "dpa-profile": "command-SIGKILL",
    "tvla": "full-runs",
    "snr": "worker-SIGINT",
    "convert-hdf5": "same-files",
    "audit": "command-SIGTERM",
    "cost": "full-cache",
    "check": "command-SIGKILL",
}


def _applies(case, fault):
    writes = "made/" in case.command
    needs = {"full-made": writes, "full-cache": case.has_cache}
    return (needs | {"same-files": writes or case.has_cache}).get(fault, True)


def _trials():
    if seeds := os.environ.get("SIDELOCK_FAULT_SEEDS"):
        pairs = [(name, f) for name in CASES for f in FAULTS if _applies(CASES[name], f)]
        return [(*pair, seed) for pair in pairs for seed in seeds.split(",")]
    slow = [pytest.param(*pair, "0", marks=pytest.mark.slow) for pair in SLOW.items()]
    return [(*pair, "0") for pair in QUICK.items()] + slow


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture(scope="module")
def unbroken_run(tmp_path_factory, inputs):
    @cache
    def run(name):
        with Trial(tmp_path_factory.mktemp("unbroken"), CASES[name], inputs) as trial:
            started = trial.await_run(command := trial.start())
            command.wait()
            seconds = time.monotonic() - started
            (ending,) = trial.end(command)
            assert "error" not in ending.result
            assert ending.result["status"] != "undecided" or ending.result["complete"]
            files = trial.files("runs/first", "made")
            return Unbroken(trial.decided(ending), trial.written(), files, seconds)

    return run


@pytest.mark.parametrize(("name", "fault", "seed"), _trials())
def test_a_fault_costs_only_the_work_under_way(tmp_path, inputs, unbroken_run, name, fault, seed):
    unbroken = unbroken_run(name)
    with Trial(tmp_path, CASES[name], inputs) as trial:
        FAULTS[fault](trial, unbroken, random.Random(f"{name} {fault} {seed}"))
        assert trial.written() in ({}, unbroken.written)
        assert trial.readable_by_others() == []
        if not fault.startswith(("command-SIGKILL", "program")):
            assert [file for file in trial.files("runs", "made") if file.endswith(".tmp")] == []
        finished = Counter(trial.finished_work())
        chunks = list(tmp_path.glob("runs/first/chunks/*.npz"))

        (ending,) = trial.end(trial.start())
        assert trial.decided(ending) == unbroken.decided
        assert trial.written() == unbroken.written
        now = Counter(trial.finished_work())
        assert {job: now[job] for job in finished} == finished
        assert not chunks or ending.result["resumed"]
        assert trial.files("runs/first", "made") == unbroken.files
        assert trial.files("tmp") == []
        assert trial.readable_by_others() == []
