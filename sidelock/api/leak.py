"""`leak`: a simulated leak file to try attacks on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sidelock.api import marks
from sidelock.api.inputs import Texts, cipher_inputs, listed
from sidelock.api.result import WrittenFile, claim, write_file
from sidelock.harness.options import PathLike, RunOptions, check_positive
from sidelock.harness.run import Run


@dataclass(frozen=True, kw_only=True)
class LeakFile(WrittenFile):
    observations: int
    cipher: str | None = None
    wires: list[str] = field(default_factory=list)
    key: str | None = None
    mode: str = "ecb"
    iv: str | None = None
    simulated: bool = True


def leak(
    cipher: PathLike,
    output: PathLike,
    *,
    wires: Texts = (),
    observations: int = 4,
    key: str | None = None,
    mode: str = "ecb",
    iv: str | None = None,
    decoys: int = 0,
    without: Texts = (),
    weights: bool = False,
    tolerance: int = 0,
    flip: float | Sequence[float] = (),
    exact: Texts = (),
    force: bool = False,
    options: RunOptions | None = None,
) -> LeakFile:
    """Simulate the wires on random plaintexts, and write a JSON, CSV or .npz leak file.

    The key, random unless given, is in the result and never in the file. With `decoys`, each
    value is one_of that many more. `without` may name plaintext and ciphertext.

    With `weights`, the wires leak only their bytes' Hamming weights, each off by up to
    `tolerance`. `flip` is the chance that a bit is wrong, or that for a true 0 and a true 1.
    The wires in `exact` leak as well, unblurred.
    """
    check_positive(observations=observations)
    parameters = {
        "cipher": str(cipher),
        "wires": listed(wires),
        "observations": observations,
        "output": str(output),
        "key": key,
        "mode": mode,
        "iv": iv,
        "decoys": decoys,
        "without": listed(without),
        "weights": weights,
        "tolerance": tolerance,
        "flip": list(flip) if isinstance(flip, Sequence) else [flip],
        "exact": listed(exact),
    }
    with Run("leak", parameters, options, inputs=cipher_inputs(str(cipher))) as run:
        claim(run, Path(output), marks.simulated_leaks, force)
        task = "sidelock.captures.leaks.write:write_leaks"
        arguments = parameters | {"seed": run.seed}
        return write_file(run, task, arguments, LeakFile, observations=observations)
