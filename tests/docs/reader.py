"""A reader who follows one page from top to bottom, in a home folder of their own."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from checkout import copy_of_checkout
from support import ROOT

_DASK_PORT = "8786"
_SECONDS_A_BLOCK = 1200
_SCRIPT = """set -eu
sidelock() {{ command sidelock "$1" --seed=1 "${{@:2}}"; }}
{}
printf %s "$PATH" > ~/.path
"""


class Reader:
    def __init__(self, home):
        self.home, self.folder, self.checkout = home, home / "my work", home / "my checkout"
        self.folder.mkdir()
        # The tools' caches and pip's settings stay the real ones.
        self.environment = {
            "XDG_CACHE_HOME": str(Path.home() / ".cache"),
            "XDG_CONFIG_HOME": str(Path.home() / ".config"),
            **os.environ,
            "HOME": str(home),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "MAKEFLAGS": "",
            "DASK_TEMPORARY_DIRECTORY": str(home),
            "PIP_CONSTRAINT": (ROOT / "constraints.txt").as_uri(),
            "REPOSITORY": self.checkout.as_uri().replace("://", "://localhost"),
        }

    def follow(self, block):
        if block.saved_as:
            (self.folder / block.saved_as).write_text(block.text)
        if not block.runs:
            return
        folder = self._repository() if block.mark == "in a checkout" else self.folder
        python = [sys.executable, "-c", block.text]
        command = ["bash", "-c", _script(block.text)] if block.language == "sh" else python
        status, printed, said = self._run(command, folder)
        assert status == 0, f"{block.place} ended otherwise than it says:\n{printed}\n{said}"
        lines = iter(printed.splitlines())
        for stated in block.output:
            pattern = ".*".join(map(re.escape, stated.split("…")))
            found = any(re.fullmatch(pattern, line) for line in lines)
            assert found, f"{block.place} did not print {stated!r}:\n{printed}"
        if block.language == "sh":  # an environment that it activated stays active
            self.environment["PATH"] = (self.home / ".path").read_text()

    def _run(self, command, folder):
        # Files and not pipes, which a server in the background would hold open.
        out, err = self.home / "stdout", self.home / "stderr"
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            process.wait(_SECONDS_A_BLOCK)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return process.returncode, out.read_text(), err.read_text()

    def _repository(self):
        if not self.checkout.exists():
            copy_of_checkout(self.checkout)
            git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
            for words in ("init -q", "add .", "commit -q -m test"):
                status, _, said = self._run([*git, *words.split()], self.checkout)
                assert status == 0, said
        return self.checkout

    def take_examples(self):
        shutil.copytree(ROOT / "examples", self.folder / "examples")


def _script(text):
    text = re.sub(r" +# exit (\d)\b.*", r" && exit 99 || test $? = \1", text)
    if _DASK_PORT in text:  # it may be someone else's here
        with socket.create_server(("127.0.0.1", 0)) as free:
            text = text.replace(_DASK_PORT, str(free.getsockname()[1]))
    return _SCRIPT.format(text)
