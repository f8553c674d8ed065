"""A damaged input is read, or refused by name: soon, and in little memory.

For a long run: SIDELOCK_FUZZ_SECONDS=120 SIDELOCK_FUZZ_SEED=7 pytest tests/fuzz -k trs
"""

import itertools
import os
import random
import resource
import signal
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from fuzz.mutation import mutated
from fuzz.parsers import PARSERS

from sidelock.harness.errors import InputError

SECONDS = float(os.environ.get("SIDELOCK_FUZZ_SECONDS", 0))
SEED = os.environ.get("SIDELOCK_FUZZ_SEED", "0")
QUICK_CASES = 100

_CPU_SECONDS, _BYTES = 3, 512 << 20
_LONGEST_MESSAGE = 2000


class Hang(BaseException):
    """No `except Exception` may take it for damage."""


def _hang(*_):
    raise Hang


@contextmanager
def _limited():
    memory, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, _hang)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + _BYTES, memory[1]))
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, memory)


def _fault(parser, path):
    """What went wrong and where, if anything did."""
    try:
        with _limited():
            parser.read(path)
    except InputError as error:
        if parser.is_file and not error.file:
            return _describe("a refusal without its file", error)
        if len(str(error)) > _LONGEST_MESSAGE:
            return _describe("a refusal that is too long to read", error)
    except (Exception, Hang) as error:
        return _describe(type(error).__name__, error)
    return None


def _describe(kind, error):
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{kind} at {last.filename}:{last.lineno}", str(error)[:200]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("workdir")
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * each.is_slow) for name, each in PARSERS.items()],
)
def test_damage_is_read_or_refused(name, tmp_path):
    parser, rng = PARSERS[name], random.Random(f"{name} {SEED}")
    samples = {Path(path): Path(path).read_bytes() for path in parser.samples()}
    for path in samples:
        parser.read(path)
    faults, slowest, end = {}, 0, time.process_time() + SECONDS
    for case in itertools.count() if SECONDS else range(QUICK_CASES):
        if SECONDS and time.process_time() > end:
            break
        path = rng.choice(list(samples))
        path.write_bytes(damaged := mutated(rng, samples[path], path.suffix))
        started, fault = time.process_time(), _fault(parser, path)
        slowest = max(slowest, time.process_time() - started)
        if fault and fault[0] not in faults:
            (kept := tmp_path / f"{case}-{path.name}").write_bytes(damaged)
            faults[fault[0]] = f"{fault[0]}: {fault[1]!r}, from {kept}"
        path.write_bytes(samples[path])
    print(f"{name}: {case + 1:,} cases, the slowest {slowest:.2f} s")
    assert not faults, "\n".join(faults.values())


def _allocate(_):
    return bytearray(2 * _BYTES)


def _refuse(_):
    raise InputError("is bad")


def _spin(_):
    while True:
        pass


@pytest.mark.parametrize(
    ("read", "fault"),
    [
        (int, "TypeError"),
        (_allocate, "MemoryError"),
        (_refuse, "without its file"),
        (_spin, "Hang"),
    ],
)
def test_each_kind_of_fault_is_noticed(read, fault, monkeypatch):
    monkeypatch.setitem(globals(), "_CPU_SECONDS", 0.05)
    assert fault in _fault(PARSERS["trs"]._replace(read=read), Path())[0]
