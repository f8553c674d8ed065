"""The command's side of `recover`: one job, or for a long search, a job for each cube of keys.

A cube fixes a few key bits. The cubes cover every key once, so a search is exhausted just when
each of them is, in whichever order and on whichever machines they ran.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sidelock.attacks.verdict import MORE_PAIRS, MORE_TIME
from sidelock.harness.errors import InputError
from sidelock.harness.files import sha256
from sidelock.harness.jobs import Job, Json, Outcome
from sidelock.harness.run import Run

_TASKS = "sidelock.attacks.tasks"
_ADVICE_SECONDS, _ADVICE_SHARE = 8.0, 0.25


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
        advice: list[Json] = []
        if outcome.status == "done" and (split := outcome.value.get("split")):
            files, source = outcome.value["details"]["cipher_files"], self._arguments["source"]
            # A cluster's worker may still hold the circuit of an earlier version of those files.
            source = source | {"digest": source["digest"] + "".join(files.values())}
            self._arguments = self._arguments | {"method": split["method"], "source": source}
            self._run.share(map(Path, files))
            deadline = self._run.deadline
            self._run.deadline -= min(_ADVICE_SECONDS, _ADVICE_SHARE * self._run.seconds_left)
            outcome = self._divided(split, outcome, deadline)
            self._run.deadline = deadline
            if outcome.value["result"]["status"] == "undecided":
                arguments = {"source": source}
                (advised,) = self._run.map([Job(f"{_TASKS}:advise", arguments, _ADVICE_SECONDS)])
                advised.raise_if_bug()
                advice = advised.value or []
        if not outcome.value or (result := outcome.value["result"])["status"] != "undecided":
            return outcome
        if outcome.status == "stopped" and not (advice or result["candidates"]):
            advice = [MORE_TIME]
        advice = [*result["advice"], *advice]
        return replace(outcome, value=outcome.value | {"result": result | {"advice": advice}})

    def _cubes(self, split: Json) -> Iterator[Job]:
        variables = split["variables"]
        if not split["is_enumeration"]:
            # Cubes of a formula may never end, so there are no more than can start at once.
            variables = variables[: (self._run.workers - 1).bit_length()]
        for bits in itertools.product((0, 1), repeat=len(variables)) if variables else ():
            yield self._job("search_cube", cube=list(map(list, zip(variables, bits, strict=True))))

    def _divided(self, split: Json, standing: Outcome, deadline: float) -> Outcome:
        run, whole, cubes = self._run, self._job("recover_file"), list(self._cubes(split))
        for job in cubes if split["is_enumeration"] else [whole, *cubes]:
            run.submit(job)
        found: dict[str, list[int]] = {}
        used, open_cubes, is_settled = set[int](), len(cubes), False
        ending, stages = Outcome("stopped", None, 0.0), standing.value["result"]["stages"]
        for job, outcome in run.outcomes():
            outcome.raise_if_bug()
            if job == whole:
                if outcome.value and outcome.value["result"]["status"] != "undecided":
                    run.cancel()
                    return outcome
                ending = outcome
                continue
            if outcome.value and outcome.value["keys"]:
                found.update(zip(outcome.value["shown"], outcome.value["keys"], strict=True))
                stages = outcome.value["stages"]
            if outcome.status == "done" and outcome.value["used"] is not None:
                used.update(outcome.value["used"])
                open_cubes -= 1
            elif outcome.status == "done":
                is_settled = True
            elif outcome.status != "stopped" and split["is_enumeration"]:
                ending = replace(outcome, value=None)
            if is_settled := is_settled or len(found) > 1 or not open_cubes:
                break
        if is_settled:
            if not split["is_enumeration"] or open_cubes:
                run.cancel()
            run.deadline = deadline
            listed = {"keys": list(found.values()), "used": None if open_cubes else sorted(used)}
            (ending,) = run.map([self._job("recover_file", **listed)])
        answer = ending.value or standing.value
        result = answer["result"] | {"stages": answer["result"]["stages"] or stages}
        if found and result["status"] == "undecided":
            result |= {
                "candidates": list(found),
                "reason": "a key fits, but no second was ruled out",
                "advice": [MORE_PAIRS],
            }
        return replace(ending, value=answer | {"result": result})


def _check_unchanged(cipher_files: dict[str, str]) -> None:
    """A cipher that the leak file names is no input of the run, yet its saved jobs rest on it."""
    for file, digest in cipher_files.items():
        if sha256(Path(file)) != digest:
            cause = "has changed since this run's folder was started"
            raise InputError(cause, file=file, fix="Give --out a new folder.")
