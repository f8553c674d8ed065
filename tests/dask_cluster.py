"""A real Dask scheduler and its workers, each a process of its own on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class LoopbackCluster:
    def __init__(self, folder, workers=2, protocol="tcp"):
        self.folder, self.workers, self._started = Path(folder), [], []
        self._protocol = ["--protocol", protocol]
        self._wanted = workers

    def __enter__(self):
        file = self.folder / "scheduler.json"
        try:
            self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
            eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
            self.address = json.loads(file.read_text())["address"]
            self.add_workers(self._wanted)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def _start(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *map(str, options)]
        log = self.folder / f"{len(self._started)}.log"
        # Idle profilers would cost more than the tests.
        quiet = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
        quiet["DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL"] = "1s"
        with log.open("w") as stream:
            process = subprocess.Popen(
                [*command, *_LOOPBACK, *self._protocol],
                cwd=self.folder,
                env=os.environ | quiet,
                stdout=stream,
                stderr=stream,
            )
        process.log = log
        self._started.append(process)
        return process

    def add_workers(self, count):
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", self.folder]
        added = [self._start("worker", self.address, *options) for _ in range(count)]
        for worker in added:
            eventually(lambda worker=worker: "Registered to" in worker.log.read_text())
            worker.address = re.search(r"Start worker at:\s+(\S+)", worker.log.read_text())[1]
        self.workers += added

    def leftovers(self):
        """The processes that the living workers have started, and sidelock's folders there."""
        living = [psutil.Process(each.pid) for each in self.workers if each.poll() is None]
        processes = [child for worker in living for child in worker.children(recursive=True)]
        return processes + list(self.folder.glob("*/worker-*/sidelock-*"))
