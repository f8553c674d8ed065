"""The command's side of `recover`: one job, or for a long search, a job for each cube of keys.

A cube fixes a few key bits. The cubes cover every key once, so a search is exhausted just when
each of them is, in whichever order and on whichever machines they ran.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from sidelock.attacks.recovery.verdict import MORE_PAIRS, MORE_TIME, NO_SECOND
from sidelock.harness.errors import InputError
from sidelock.harness.files import sha256
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.records import Json
from sidelock.harness.run import Run

_TASKS = "sidelock.attacks.recovery.tasks"
_ADVICE_SECONDS, _ADVICE_SHARE = 8.0, 0.25


@dataclass
class _Tally:
    """What the cubes have reported so far."""

    open_cubes: int
    stages: list[Json]
    keys: dict[str, list[int]] = field(default_factory=dict)
    """Each as shown, and as bits."""
    used: set[int] = field(default_factory=set)
    has_stopped_at_key: bool = False

    def add(self, outcome: Outcome) -> None:
        if outcome.value and outcome.value["keys"]:
            self.keys.update(zip(outcome.value["shown"], outcome.value["keys"], strict=True))
            self.stages = outcome.value["stages"]
        if outcome.status == "done" and outcome.value["used"] is not None:
            self.used.update(outcome.value["used"])
            self.open_cubes -= 1
        elif outcome.status == "done":
            self.has_stopped_at_key = True

    @property
    def is_settled(self) -> bool:
        return self.has_stopped_at_key or len(self.keys) > 1 or not self.open_cubes

    @property
    def findings(self) -> Json:
        used = None if self.open_cubes else sorted(self.used)
        return {"keys": list(self.keys.values()), "used": used}

    def added_to(self, result: Json) -> Json:
        result = result | {"stages": result["stages"] or self.stages}
        if self.keys and result["status"] == "undecided":
            result |= {"candidates": list(self.keys), "reason": NO_SECOND, "advice": [MORE_PAIRS]}
        return result


class Attack:
    """`arguments` are those that every task of the search takes."""

    def __init__(self, run: Run, arguments: Json, threads: int) -> None:
        self._run, self._arguments = run, arguments
        run.submit(self._job("recover_file", threads=threads, may_split=True))

    def _job(self, task: str, **more: object) -> Job:
        return Job(f"{_TASKS}:{task}", self._arguments | more)

    def outcome(self) -> Outcome:
        """Its value, if it has one, holds the result's fields and the report's details."""
        ((_, outcome),) = self._run.outcomes()
        if outcome.value:
            _check_unchanged(outcome.value["details"]["cipher_files"])
        is_split = outcome.status == "done" and "split" in outcome.value
        if is_split:
            outcome = self._divided(outcome.value)
        if not outcome.value or (result := outcome.value["result"])["status"] != "undecided":
            return outcome
        advice = self._advice() if is_split else []
        if outcome.status == "stopped" and not (advice or result["candidates"]):
            advice = [MORE_TIME]
        advice = [*result["advice"], *advice]
        return replace(outcome, value=outcome.value | {"result": result | {"advice": advice}})

    def _advice(self) -> list[Json]:
        arguments = {"source": self._arguments["source"]}
        (outcome,) = self._run.map([Job(f"{_TASKS}:advise", arguments, _ADVICE_SECONDS)])
        outcome.raise_if_bug()
        return list(outcome.value or [])

    def _divided(self, standing: Json) -> Outcome:
        """Go on from the answer of a job that stopped short of a long move."""
        split, files = standing["split"], standing["details"]["cipher_files"]
        source = self._arguments["source"]
        # A cluster's worker may still hold the circuit of an earlier version of those files.
        source = source | {"digest": source["digest"] + "".join(files.values())}
        self._arguments = self._arguments | {"method": split["method"], "source": source}
        self._run.share(map(Path, files))
        cubes = list(self._cubes(split))
        tally = _Tally(len(cubes), standing["result"]["stages"])
        with _time_kept_for_advice(self._run):
            ending = self._race(cubes, tally, split["is_enumeration"])
        if ending is None:
            (ending,) = self._run.map([self._job("recover_file", **tally.findings)])
        answer = ending.value or standing
        return replace(ending, value=answer | {"result": tally.added_to(answer["result"])})

    def _cubes(self, split: Json) -> Iterator[Job]:
        variables = split["variables"]
        if not split["is_enumeration"]:
            # Cubes of a formula may never end, so there are no more than can start at once.
            variables = variables[: (self._run.workers - 1).bit_length()]
        for bits in itertools.product((0, 1), repeat=len(variables)) if variables else ():
            yield self._job("search_cube", cube=list(map(list, zip(variables, bits, strict=True))))

    def _race(self, cubes: list[Job], tally: _Tally, is_enumeration: bool) -> Outcome | None:
        """None once the cubes settle it. A formula is solved whole as well, which may be sooner."""
        run, whole = self._run, self._job("recover_file")
        for job in cubes if is_enumeration else [whole, *cubes]:
            run.submit(job)
        ending = Outcome("stopped", None, 0.0)
        for job, outcome in run.outcomes():
            outcome.raise_if_bug()
            if job == whole:
                ending = outcome
                if outcome.value and outcome.value["result"]["status"] != "undecided":
                    run.cancel()
                    break
                continue
            tally.add(outcome)
            if tally.is_settled:
                if run.pending:
                    run.cancel()
                return None
            if is_enumeration and outcome.status not in ("done", "stopped"):
                ending = replace(outcome, value=None)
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
