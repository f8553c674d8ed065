"""Key recovery beside the plain SAT method: whole processes, wall clock, the median of some keys.

The plain method is run with CaDiCaL and with MiniSat, and its better median counts. It is cut
off at a limit, and then the ratio is a lower bound.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import sidelock
from sidelock.cli.text import table

SIDELOCK = [str(Path(sys.executable).with_name("sidelock"))]
PLAIN = [sys.executable, str(Path(__file__).with_name("plain_method.py"))]
CASES = [
    ("des", "L3", 2),
    ("des", "L15", 2),
    ("des", "L7 R7 L9", 2),
    ("des", "L16", 1),
    ("des", "L5 R5", 4),
    ("des", "L7 R7 L11 R11", 4),
    ("3des", "L5 R5 L21 R21 L45 R45", 4),
    ("aes128", "r5.start r6.start", 1),
    ("aes128", "r5.start r7.start", 2),
]
READ = """import pathlib, sys
from sidelock.captures.leaks.read import read_leaks
read_leaks(pathlib.Path(sys.argv[1]))"""


def timed(command: list[str], folder: Path, limit: float | None = None) -> tuple[float, str]:
    started = time.perf_counter()
    try:
        done = subprocess.run(command, cwd=folder, timeout=limit, capture_output=True, text=True)
    except subprocess.TimeoutExpired:
        return math.inf, ""
    return time.perf_counter() - started, done.stdout


def make_leaks(folder: Path, cipher: str, wires: str, count: int, seed: int) -> tuple[str, str]:
    path = Path(tempfile.mkdtemp(dir=folder)) / "leaks.json"
    options = sidelock.RunOptions(out=path.parent / "run", seed=seed)
    made = sidelock.leak(cipher, path, wires=wires.split(), observations=count, options=options)
    return str(path), str(made.key)


def time_ours(folder: Path, path: str, key: str) -> float:
    seconds, output = timed([*SIDELOCK, "recover", path, "--json"], folder)
    if json.loads(output)["key"] != key:
        raise SystemExit(f"sidelock did not recover the key: {output}")
    return seconds


def time_plain(folder: Path, cases: list[tuple[str, str]], solver: str, limit: float) -> float:
    times: list[float] = []
    for path, key in cases:
        seconds, output = timed([*PLAIN, path, solver], folder, limit)
        times.append(seconds if output.strip() == key else math.inf)
        if 2 * times.count(math.inf) > len(cases):
            return math.inf
    return statistics.median(times)


def compare(folder: Path, cipher: str, wires: str, count: int, keys: int) -> list[str]:
    cases = [make_leaks(folder, cipher, wires, count, seed) for seed in range(keys)]
    ours = statistics.median(time_ours(folder, *case) for case in cases)
    limit = max(10.0, 25 * ours) if cipher == "3des" else 10.0
    best = time_plain(folder, cases, "cadical", limit)
    best = min(best, time_plain(folder, cases, "minisat", limit))
    if best == math.inf:
        plain = [f"> {limit:.0f}", f"> {limit / ours:.0f}", "-"]
    else:
        plain = [f"{best:.2f}", f"{best / ours:.1f}", f"{ours - best:+.2f}"]
    print(f"measured {cipher} {wires}", file=sys.stderr)
    return [f"{cipher} {wires}", str(count), f"{ours:.2f}", *plain]


def peak_memory(command: list[str], folder: Path) -> float:
    """The most MB that a command and its workers held at once."""
    process, peak = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.Error:
            continue
    return peak / 1e6


def many_observations(folder: Path, keys: int) -> str:
    few, many = ([make_leaks(folder, "des", "L3", n, s) for s in range(keys)] for n in (4, 10_000))
    solving, reading = [], []
    for cases in (few, many):
        solving.append(statistics.median(time_ours(folder, *case) for case in cases))
        reads = (timed([sys.executable, "-c", READ, path], folder)[0] for path, _ in cases)
        reading.append(statistics.median(reads))
    memory = peak_memory([*SIDELOCK, "recover", many[0][0]], folder)
    return (
        f"DES L3, 10,000 observations: {solving[1]:.2f} s and {memory:.0f} MB. That is "
        f"{solving[1] - solving[0]:.2f} s more than 4 take, of which reading them is "
        f"{reading[1] - reading[0]:.2f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=5)
    parser.add_argument("--only", default="", help="only the cases that contain this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = [case for case in CASES if options.only in f"{case[0]} {case[1]}"]
        rows = [compare(folder, *case, options.keys) for case in cases]
        header = ["Simulated leak", "Obs.", "sidelock s", "plain s", "plain/sidelock", "difference"]
        print(table(header, rows))
        print(many_observations(folder, options.keys))
        starts = [[*SIDELOCK, "--help"], [sys.executable, "-c", "pass"]]
        helps, bare = (statistics.median(timed(c, folder)[0] for _ in range(9)) for c in starts)
        print(f"sidelock --help: {helps:.2f} s; Python alone: {bare:.2f} s.")


if __name__ == "__main__":
    main()
