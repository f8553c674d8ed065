"""The worker's side of `convert`."""

from pathlib import Path

from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.traceset import NAMES, TRACES
from sidelock.captures.traces.write import write_traces
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import KEY, PLAINTEXT
from sidelock.harness.jobs import Json


def convert(source: Json, output: str, cipher: str | None, keep_key: bool) -> Json:
    circuit = None if cipher is None else load_cipher(cipher)
    traces = open_traces(Source(**source), len(circuit.wire(PLAINTEXT)) // 8 if circuit else None)
    names = [name for name in NAMES if name in traces.arrays and (keep_key or name != KEY)]
    metadata = traces.metadata | ({"cipher": circuit.name} if circuit else {})
    count = write_traces(Path(output), traces.chunks(names), metadata)
    dtype, warnings = traces.arrays[TRACES].dtype, []
    if output.lower().endswith(".trs") and dtype.kind == "f" and dtype.itemsize > 4:
        warnings.append(f".trs has no {dtype.name}: samples were rounded to float32")
    if circuit is None and source["path"].lower().endswith(".trs") and PLAINTEXT in names:
        size = traces.arrays[PLAINTEXT].shape[1]
        if size != open_traces(Source(**source), 8).arrays[PLAINTEXT].shape[1]:
            warnings.append(f"its data was taken as texts of {size} bytes; for DES, give --cipher")
    facts = {"traces": count, "samples": traces.samples, "simulated": traces.simulated}
    return facts | {"arrays": names, "warnings": warnings}
