"""A full audit of each example: the median of some seeds, with compilation left out.

CPU seconds are those of every process of the command, so they hold on a busy machine.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sidelock.captures.firmware.compile import Compiler, build
from sidelock.captures.firmware.target import Target
from sidelock.cli.text import table

SIDELOCK = str(Path(sys.executable).with_name("sidelock"))
EXAMPLES = Path(__file__).parents[1] / "examples/audit"
AES = {"setup": "aes_init(ctx,key)", "call": "aes_encrypt(ctx,in,out)"}
CASES = [
    ("aes_bytewise.c", "O2", "aes128", AES | {"cleanup": "aes_wipe(ctx)"}),
    ("aes_bytewise.c", "O0", "aes128", AES | {"cleanup": "aes_wipe(ctx)"}),
    ("aes_ttable.c", "O2", "aes128", AES),
    ("aes_wiped.c", "O2", "aes128", AES | {"cleanup": "aes_wipe(ctx)"}),
    (
        "des_rotated.c",
        "O2",
        "des",
        {"setup": "des_init(ctx,key)", "call": "des_crypt(ctx,in,out,0)"},
    ),
]


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Wall-clock and CPU seconds. The latter are sampled, so a little low."""
    started, used = time.perf_counter(), {}
    with psutil.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as main:
        while main.poll() is None:
            with suppress(psutil.Error):
                for process in (main, *main.children(recursive=True)):
                    used[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.05)
        if main.returncode != 1:
            raise SystemExit(f"the audit should have found a leak: {' '.join(command)}")
    return time.perf_counter() - started, sum(used.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--only", default="", help="a part of an example's name")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        image = Path(scratch) / "image.elf"
        for source, level, cipher, calls in (case for case in CASES if arguments.only in case[0]):
            build([EXAMPLES / source], Compiler(opt=level), Target(**calls), image)
            command = [SIDELOCK, "audit", str(image), "--cipher", cipher, "--jobs", arguments.jobs]
            command += (f"--{stage}={call}" for stage, call in calls.items())
            runs = [timed([*command, f"--seed={n}"], Path(scratch)) for n in range(arguments.seeds)]
            medians = (f"{statistics.median(column):.1f}" for column in zip(*runs, strict=True))
            rows.append([source, level, *medians])
    print(table(["example", "level", "wall s", "CPU s"], rows))


if __name__ == "__main__":
    main()
