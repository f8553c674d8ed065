"""A user's own .sby file: its tasks run as written, with the checks that sby leaves out."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files import read_text, write_atomic
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import run_sby
from sidelock.proofs.checks import Check, Design
from sidelock.proofs.guards import check_assumptions, require_assertions
from sidelock.proofs.model import Files, Model
from sidelock.proofs.netlist import FlawError, compile_netlist
from sidelock.proofs.sby import run_config
from sidelock.proofs.steps import Finding
from sidelock.proofs.trace import tabulate

_CONFIG = "config.sby"
_SBY_DEFAULT_DEPTH = 20


def load_sby(path: Path) -> Design:
    """Each task that checks assertions is a property; the cover tasks give them all meaning."""
    checks, cover_tasks = [], []
    origins: dict[str, str] = {}
    for task, config in _tasks(path):
        mode = _option(config, "mode")
        if mode not in ("prove", "bmc", "cover"):
            cause = f"mode {quoted(mode)} is not supported"
            raise InputError(cause, place=task or None, fix="Use prove, bmc or cover.")
        if int(_option(config, "skip") or 0) and mode != "cover":
            cause = "`skip` leaves cycles unchecked"
            raise InputError(cause, place=task or None, fix="Remove it.")
        model = _stage(config, path.parent, origins)
        if mode == "cover":
            cover_tasks.append(model)
        else:
            claim = f"The assertions of {path.name} hold{f' in task {task}' if task else ''}."
            checks.append(Check(task or path.stem, claim, model, model, origins, 1, 1))
    if not checks:
        raise InputError("checks no assertion", fix="Add a task with mode prove or bmc.")
    for check in checks:
        check.plain_sby, check.cover_tasks = True, cover_tasks
    return Design(path.stem, path, "", ["The file's own script and engines."], checks)


def run_task(model: Model, origins: dict[str, str], folder: Path) -> Finding:
    for name, text in model.files.texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(folder / name, text)
    config = model.files.texts[_CONFIG]
    paths = {Path(name).name: Path(origin) for name, origin in origins.items()}
    answer = run_config(folder, config, paths)

    # By now the script may have tied the wire off, so only its log tells.
    log = (folder / "task" / "model" / "design.log").read_text(errors="replace")
    if undriven := re.search(r"Wire (\S+).* is used but has no driver", log):
        raise FlawError("undriven wire: " + undriven[1].replace("\\", ""))
    shutil.copy(folder / "task" / "model" / "design.il", folder)
    multiclock = _option(config, "multiclock") == "on"
    sources = Sources()
    sources.origins = paths
    netlist = compile_netlist(sources, ["read_rtlil design.il"], folder, multiclock=multiclock)

    mode = _option(config, "mode")
    if answer.status == "FAIL" and (mode != "cover" or answer.failed):
        trace = tabulate(answer.vcd, answer.failed, [], netlist.ports) if answer.vcd else None
        return Finding(status="violated", netlist=netlist, trace=trace)
    if mode == "cover":
        return Finding(status="holds", netlist=netlist, reached=answer.reached)

    require_assertions(netlist)
    depth = int(_option(config, "depth") or _SBY_DEFAULT_DEPTH)
    check_assumptions(folder, netlist, depth, "multiclock on" if multiclock else "")
    if answer.status == "PASS" and mode == "prove":
        return Finding(status="holds", netlist=netlist)
    why = "induction does not close" if mode == "prove" else "the mode is bmc"
    reason = f"no counterexample in {depth} cycles; {why}"
    return Finding(status="open", reason=reason, netlist=netlist, depth=depth)


def _tasks(path: Path) -> Iterator[tuple[str, str]]:
    """The name and the configuration of each default task, as sby itself expands them."""
    text = read_text(path)
    with tempfile.TemporaryDirectory() as scratch:
        write_atomic(Path(scratch, _CONFIG), text)

        def ask(*arguments: str) -> str:
            done = run_sby(Path(scratch), arguments)
            if done.returncode:
                last = done.stdout.strip().rpartition("\n")[2]
                raise InputError(re.split("ERROR: |SbyAbort: ", last)[-1].rstrip("."))
            return done.stdout

        for task in json.loads(ask("--dumptaskinfo", _CONFIG)):
            config = ask("--dumpcfg", _CONFIG, *([task] if task else []))
            if not all(
                _option(config, name).isdecimal() or not _option(config, name)
                for name in ("depth", "skip")
            ):
                raise InputError("depth and skip must be whole numbers", place=task or None)
            if int(_option(config, "depth") or _SBY_DEFAULT_DEPTH) == 0:
                raise InputError("depth 0 checks no cycle", place=task or None, fix="Raise it.")
            yield task, config


def _lines(config: str) -> Iterator[tuple[str, str]]:
    """Each line with the section that it is in; a heading is in none."""
    section = ""
    for line in config.splitlines():
        if heading := re.fullmatch(r"\s*\[(.*)\]\s*", line):
            section = heading[1].strip()
        yield "" if heading else section, line


def _option(config: str, name: str) -> str:
    found = [line.split() for section, line in _lines(config) if section == "options"]
    return next((words[1] for words in reversed(found) if words[:1] == [name] and words[1:]), "")


def _stage(config: str, home: Path, origins: dict[str, str]) -> Model:
    """Take the task's files by content, and default to the solver that is always installed."""
    texts, lines = {}, []
    for section, line in _lines(config):
        words = line.split()
        if not words or words[0].startswith("#"):
            lines.append(line)
        elif section == "files":
            source = home / Path(os.path.expandvars(words[-1])).expanduser()
            target = Path(words[0] if len(words) > 1 else source.name)
            if target.is_absolute() or ".." in target.parts:
                raise InputError(f"{quoted(target)} is outside the task's folder", place="[files]")
            inside = [file for file in sorted(source.rglob("*")) if file.is_file()]
            for file in inside if source.is_dir() else [source]:
                name = (target / file.relative_to(source)).as_posix()
                texts[f"files/{name}"], origins[name] = read_text(file), str(file)
            lines.append(f"{target} files/{target}")
        elif words[0] == "smtbmc" and section == "engines":
            has_solver = any(not word.startswith("-") for word in words[1:])
            lines.append(line if has_solver else f"{line} --unroll z3")
        else:
            lines.append(line)
    return Model(files=Files(texts=texts | {_CONFIG: "\n".join(lines) + "\n"}), top="")
