from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import (
    Arch,
    Budget,
    Cc,
    Cflags,
    Force,
    MaxInstructions,
    Opt,
    Ram,
    Repeated,
    Setup,
    Stub,
    option,
)
from sidelock.cli.text import names, table
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Audit, DumpAudit

_SHOWN = 6
_ORDERS = "bytes, or little-endian words: le32, le64, le128."


def audit(
    options: RunOptions,
    cipher: Annotated[str, option("NAME", "des, 3des, 3des2, aes128, aes192 or aes256.")],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="One ELF file, or C sources.")
    ] = None,
    call: Annotated[Repeated, option("CALLS", "One block: 'enc(ctx,in,out)'.")] = None,
    setup: Setup = None,
    cleanup: Annotated[Repeated, option("CALLS", "Cleanup: 'wipe(ctx)'.")] = None,
    decrypt: Annotated[bool, typer.Option("--decrypt", help="The call decrypts.")] = False,
    key_order: Annotated[str, option("ORDER", _ORDERS)] = "bytes",
    block_order: Annotated[str, option("ORDER", _ORDERS)] = "bytes",
    stub: Stub = None,
    ram: Ram = None,
    max_instructions: MaxInstructions = 1_000_000,
    opt: Opt = "O2",
    arch: Arch = "cortex-m4",
    cc: Cc = None,
    cflags: Cflags = None,
    cache: Annotated[str | None, option("SHAPE", "A write-back cache: 4k,2way,32.")] = None,
    interrupts: Annotated[
        int | None, option("N", "Cache flushes in a stage (default: one a round).")
    ] = None,
    runs: Annotated[int, option("N", "Random keys to match on.")] = 576,
    observations: Annotated[
        int, typer.Option(metavar="N", help="Blocks that an attack sees under the fresh key.")
    ] = 16,
    budget: Budget = 10.0,
    fail_on: Annotated[
        Repeated, option("LIST", "The observers and mildest verdict that fail, or never.")
    ] = None,
    baseline: Annotated[Path | None, option("FILE", "Findings that do not fail.")] = None,
    write_baseline: Annotated[Path | None, option("FILE", "Save the findings as one.")] = None,
    sarif: Annotated[Path | None, option("FILE", "Write SARIF here too.")] = None,
    force: Force = False,
    dump: Annotated[list[Path] | None, option("FILE", "Attack a raw memory dump.")] = None,
    words: Annotated[list[Path] | None, option("FILE", "Attack a list of bus words.")] = None,
    plaintext: Annotated[Repeated, option("HEX", "One for each dump or list.")] = None,
    ciphertext: Annotated[Repeated, option("HEX", "One for each dump or list.")] = None,
) -> tuple["Audit | DumpAudit", str]:
    """Find the variables of a C implementation or firmware image that give away the key.

    The arguments of a call are key, in, out, inout, ctx, integers and &symbol.
    It stops after 900 s unless --timeout says otherwise.
    """
    if dump or words or plaintext or ciphertext:
        program = [files, call, setup, cleanup, decrypt, stub, ram, cc, cflags, cache, interrupts]
        is_reordered = {key_order, block_order} != {"bytes"}
        if any([*program, is_reordered, fail_on, baseline, write_baseline, sarif, dump and words]):
            cause = "an unlabelled attack takes --dump or --words, and no program or CI option"
            raise InputError(cause, fix="Run the two kinds of audit apart.")
        found = sidelock.audit_dump(
            dump or words or [],
            cipher=cipher,
            plaintexts=plaintext or [],
            ciphertexts=ciphertext or [],
            as_words=bool(words),
            budget=budget,
            options=options,
        )
        return found, f"{found.verdict}: {found.key or 'no key'}\n{found.reason}"
    if not call:
        raise InputError("--call is missing", fix="Say what to run: --call 'encrypt(ctx,in,out)'.")
    result = sidelock.audit(
        files or [],
        cipher=cipher,
        call=call,
        setup=setup or [],
        cleanup=cleanup or [],
        decrypt=decrypt,
        key_order=key_order,
        block_order=block_order,
        stubs=stub or [],
        ram=ram or [],
        max_instructions=max_instructions,
        opt=opt,
        arch=arch,
        cc=cc,
        cflags=cflags or [],
        cache=cache,
        interrupts=interrupts,
        runs=runs,
        observations=observations,
        budget=budget,
        fail_on=names(",".join(fail_on or [])),
        baseline=baseline,
        write_baseline=write_baseline,
        sarif=sarif,
        force=force,
        options=options,
    )
    return result, _text(result)


def _some(items: list[str], limit: int) -> str:
    return ", ".join(items[:limit]) + f" and {len(items) - limit} more" * (len(items) > limit)


def _row(finding: Json) -> list[str]:
    where = f"{Path(finding['file']).name}:{finding['line']}" if finding["line"] else "-"
    shows = _some(finding["wires"], 2) or f"varies with the {finding['depends_on']}"
    known = " (in the baseline)" * finding["in_baseline"]
    return [
        finding["variable"],
        finding["function"] or "-",
        where,
        str(finding["count"]),
        shows + known,
    ]


def _text(result: "Audit") -> str:
    lines = []
    for name, observer in result.observers.items():
        if not observer["stages"]:
            lines.append(f"{name}: {observer['verdict']}: {observer['reason']}")
        for stage_name, stage in observer["stages"].items():
            lines.append(
                f"{name}, {stage_name}: {stage['verdict']}: {stage['key'] or stage['reason']}"
            )
            findings = [f for f in observer["findings"] if f["stage"] == stage_name]
            findings.sort(key=lambda finding: finding["in_baseline"])
            details = []
            if findings:
                header = ["variable", "function", "line", "count", "shows"]
                details = table(header, list(map(_row, findings[:_SHOWN]))).split("\n")
            if len(findings) > _SHOWN:
                details.append(f"and {len(findings) - _SHOWN} more in the report")
            for title, field in (("Enough for the key", "enabling_set"), ("Protect", "protect")):
                if stage[field]:
                    details.append(f"{title}: {_some(stage[field]['variables'], _SHOWN)}")
            if enough := [row for row in stage["by_observations"] if row["recovered"]]:
                details.append(f"Blocks that sufficed: {enough[0]['observations']:,}")
            if needed := stage["observations_needed"]:
                details.append(f"About {needed:,} blocks may take the attack further.")
            if live := [entry["variable"] for entry in stage["live_context"]]:
                details.append(f"Live key context, not counted: {_some(live, _SHOWN)}")
            lines += (f"    {line}" for line in details)
        lines.append("")
    lines += result.notes
    if result.architecture:
        lines.append(f"Emulated {result.architecture}; the verdicts hold for this one binary.")
    return "\n".join([*lines, f"Audit {result.status}."])
