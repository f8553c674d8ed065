"""`install`: a binary image, signed and encrypted for one processor."""

from dataclasses import dataclass
from pathlib import Path

from sidelock.api import marks
from sidelock.api.command import Replacing, command
from sidelock.api.result import WrittenFile, claim, write_file
from sidelock.harness.files import check_readable
from sidelock.harness.jobs import call
from sidelock.harness.options import RunOptions
from sidelock.harness.run import Run
from sidelock.proofs.schemes.image import MAX_IMAGE_BYTES, Installation, Installed, install_file


@dataclass(frozen=True)
class InstallRequest(Installation, Replacing):
    pass


@dataclass(frozen=True, kw_only=True)
class InstalledImage(Installed, WrittenFile):
    mac: str
    encrypted: bool
    double: bool
    base: int


@command
def install(request: InstallRequest, options: RunOptions) -> InstalledImage:
    """Sign each block of a raw binary under fresh keys, and wrap those under the processor's key.

    No key enters the result or the run's record.
    """
    asked, output = request.part(Installation), Path(request.output)
    inputs = [Path(asked.image), Path(asked.cpu_key_file)]
    for path in inputs:
        check_readable(path, MAX_IMAGE_BYTES)
    with Run("install", asked, options, inputs=inputs, packages=["cryptography"]) as run:
        claim(run, output, marks.SIGNED_IMAGE, request.force)
        result = InstalledImage(
            run=str(run.folder),
            mac=asked.mac,
            encrypted=asked.encrypt,
            double=asked.double,
            base=asked.base,
        )
        return write_file(run, call(install_file, asked), output, result)
