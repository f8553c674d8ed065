"""The command's side of `recover`: one job, or for a long search, a job for each cube of keys.

A cube fixes a few key bits. The cubes cover every key once, so a search is exhausted just when
each of them is, in whichever order and on whichever machines they ran.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sidelock.attacks.recovery.effort import CubeSplit
from sidelock.attacks.recovery.tasks import (
    CubeKeys,
    FileVerdict,
    LeakSource,
    RecoverySettings,
    advise,
    recover_file,
    search_cube,
)
from sidelock.attacks.recovery.verdict import MORE_PAIRS, MORE_TIME, NO_SECOND, Verdict
from sidelock.harness.errors import InputError
from sidelock.harness.files import sha256
from sidelock.harness.jobs import Job, Outcome, call
from sidelock.harness.run import Run

# A forecast takes up to this long, but must leave most of a short run to the search.
_ADVICE_SECONDS, _ADVICE_SHARE = 8.0, 0.25


@dataclass
class _Tally:
    """What the cubes have reported so far."""

    open_cubes: int
    found: CubeKeys
    used: frozenset[int] = frozenset()
    has_stopped_at_key: bool = False

    def add(self, cube: CubeKeys, is_done: bool) -> None:
        if cube.keys:
            self.found = CubeKeys(self.found.keys | cube.keys, cube.stages)
        if is_done and cube.used is not None:
            self.used, self.open_cubes = self.used.union(cube.used), self.open_cubes - 1
        elif is_done:
            self.has_stopped_at_key = True

    @property
    def is_settled(self) -> bool:
        return self.has_stopped_at_key or len(self.found.keys) > 1 or not self.open_cubes

    @property
    def findings(self) -> CubeKeys:
        return CubeKeys(self.found.keys, used=None if self.open_cubes else sorted(self.used))

    def added_to(self, verdict: Verdict) -> Verdict:
        verdict, keys = (
            replace(verdict, stages=verdict.stages or self.found.stages),
            self.found.keys,
        )
        if keys and verdict.status == "undecided":
            return replace(verdict, candidates=list(keys), reason=NO_SECOND, advice=[MORE_PAIRS])
        return verdict


class DividedSearch:
    """Its first job starts at once."""

    def __init__(
        self, run: Run, file: LeakSource, settings: RecoverySettings, threads: int
    ) -> None:
        self._run, self._file, self._settings = run, file, settings
        run.submit(call(recover_file, file, settings, threads, may_split=True))

    def outcome(self) -> Outcome[FileVerdict]:
        ((_, outcome),) = self._run.outcomes(recover_file)
        if not (first := outcome.value):
            return outcome
        _check_unchanged(first.cipher_files)
        if first.split:
            outcome = self._divided(first, first.split)
        if not outcome.value or (verdict := outcome.value.verdict).status != "undecided":
            return outcome
        advice = []
        if first.split:
            job = call(advise, self._file).within(seconds=_ADVICE_SECONDS)
            advice = self._run.perform(job).value or []
        if outcome.status == "stopped" and not (advice or verdict.candidates):
            advice = [MORE_TIME]
        verdict = replace(verdict, advice=[*verdict.advice, *advice])
        return replace(outcome, value=replace(outcome.value, verdict=verdict))

    def _divided(self, standing: FileVerdict, split: CubeSplit) -> Outcome[FileVerdict]:
        """Go on from the answer of a job that stopped short of a long move."""
        # A cluster's worker may still hold the circuit of an earlier version of those files.
        digest = self._file.digest + "".join(standing.cipher_files.values())
        self._file = replace(self._file, digest=digest)
        self._settings = replace(self._settings, method=standing.method)
        self._run.share(map(Path, standing.cipher_files))
        cubes = list(self._cubes(split))
        tally = _Tally(len(cubes), CubeKeys(stages=standing.verdict.stages))
        with _time_kept_for_advice(self._run):
            ending = self._race(cubes, tally, split.is_enumeration)
        if ending is None:
            job = call(recover_file, self._file, self._settings, cubes=tally.findings)
            (ending,) = self._run.map([job])
        answer = ending.value or standing
        return replace(ending, value=replace(answer, verdict=tally.added_to(answer.verdict)))

    def _cubes(self, split: CubeSplit) -> Iterator[Job[CubeKeys]]:
        variables = split.variables
        if not split.is_enumeration:
            # Cubes of a formula may never end, so there are no more than can start at once.
            variables = variables[: (self._run.workers - 1).bit_length()]
        for bits in itertools.product((0, 1), repeat=len(variables)) if variables else ():
            cube = dict(zip(variables, bits, strict=True))
            yield call(search_cube, self._file, self._settings, cube)

    def _race(
        self, cubes: list[Job[CubeKeys]], tally: _Tally, is_enumeration: bool
    ) -> Outcome[FileVerdict] | None:
        """None once the cubes settle it. A formula is solved whole as well, which may be sooner."""
        run, whole = self._run, call(recover_file, self._file, self._settings)
        if not is_enumeration:
            run.submit(whole)
        for cube in cubes:
            run.submit(cube)
        ending = Outcome[FileVerdict]("stopped", None, 0.0)
        endings: Iterator[tuple[object, Outcome[FileVerdict | CubeKeys]]]
        endings = run.outcomes(recover_file, search_cube)
        for job, outcome in endings:
            outcome.raise_if_bug()
            value = outcome.value if isinstance(outcome.value, FileVerdict) else None
            if job == whole or (is_enumeration and outcome.status not in ("done", "stopped")):
                ending = Outcome(outcome.status, value, outcome.seconds, outcome.detail)
            if value and value.verdict.status != "undecided":
                run.cancel()
                break
            if isinstance(outcome.value, CubeKeys):
                tally.add(outcome.value, outcome.status == "done")
                if tally.is_settled:
                    if run.pending:
                        run.cancel()
                    return None
        return ending


@contextmanager
def _time_kept_for_advice(run: Run) -> Iterator[None]:
    deadline = run.deadline
    run.deadline -= min(_ADVICE_SECONDS, _ADVICE_SHARE * run.seconds_left)
    try:
        yield
    finally:
        run.deadline = deadline


def _check_unchanged(cipher_files: dict[str, str]) -> None:
    """A cipher that the leak file names is no input of the run, yet its saved jobs rest on it."""
    for file, digest in cipher_files.items():
        if sha256(Path(file)) != digest:
            cause = "has changed since this run's folder was started"
            raise InputError(cause, file=file, fix="Give `out` a new folder.")
