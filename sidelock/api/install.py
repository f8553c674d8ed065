"""`install`: a binary image, signed and encrypted for one processor."""

from dataclasses import dataclass
from pathlib import Path

from sidelock.api import marks
from sidelock.api.result import WrittenFile, claim, write_file
from sidelock.harness.files import check_readable
from sidelock.harness.options import PathLike, RunOptions
from sidelock.harness.run import Run
from sidelock.proofs.schemes.image import MAX_IMAGE_BYTES


@dataclass(frozen=True, kw_only=True)
class InstalledImage(WrittenFile):
    mac: str
    encrypted: bool
    double: bool
    base: int
    blocks: int | None = None
    image_bytes: int | None = None
    file_bytes: int | None = None


def install(
    image: PathLike,
    output: PathLike,
    *,
    cpu_key_file: PathLike,
    mac: str = "pmac",
    encrypt: bool = True,
    double: bool = False,
    base: int = 0,
    force: bool = False,
    options: RunOptions | None = None,
) -> InstalledImage:
    """Sign each block of a raw binary under fresh keys, and wrap those under the processor's key.

    `base` is the address of the image's first byte. No key enters the result or the run's record.
    """
    inputs = [Path(image), Path(cpu_key_file)]
    for path in inputs:
        check_readable(path, MAX_IMAGE_BYTES)
    mode = {"mac": mac, "encrypted": encrypt, "double": double, "base": base}
    files = {"image": str(image), "cpu_key_file": str(cpu_key_file), "output": str(output)}
    with Run("install", files | mode, options, inputs=inputs, packages=["cryptography"]) as run:
        claim(run, Path(output), marks.SIGNED_IMAGE, force)
        task = "sidelock.proofs.schemes.image:install_file"
        return write_file(run, task, files | mode, InstalledImage, **mode)
