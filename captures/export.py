"""The task behind `export`."""

from pathlib import Path

from sidelock.captures.leaks.document import MAX_OBSERVATIONS
from sidelock.captures.leaks.read import read_leaks
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.evidence import Evidence
from sidelock.cnf_gen.export.write import check_suffix, write_model
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json


def export_cipher(cipher: str, output: str) -> Json:
    check_suffix(Path(output))
    return write_model(load_cipher(cipher), Path(output))


def export_rtl(sources: list[str], top: str | None, cycles: int, output: str) -> Json:
    from sidelock.cnf_gen.netlist.free import unroll_free

    check_suffix(Path(output))
    return write_model(unroll_free(sources, top, cycles), Path(output))


def export_leaks(
    path: str,
    cipher: str | None,
    mode: str | None,
    iv: str | None,
    observations: int | None,
    output: str,
) -> Json:
    check_suffix(Path(output))
    evidence = read_leaks(Path(path), cipher, mode, iv).evidence
    first = evidence.observations[:observations]
    if bulk := evidence.bulk:
        if (count := min(len(bulk), observations or len(bulk))) > MAX_OBSERVATIONS:
            cause = f"has more than the {MAX_OBSERVATIONS:,} observations that a formula can take"
            raise InputError(cause, file=path, fix="Give --observations.")
        first = [bulk.observation(row) for row in range(count)]
    return write_model(Evidence(evidence.circuit, first), Path(output))
