"""What every power-analysis task starts with."""

from collections.abc import Iterator
from contextlib import contextmanager

from sidelock.attacks.power.preprocessing.texts import as_counter_blocks
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.traceset import GCM_IV_BYTES, IV, TraceSet
from sidelock.cnf_gen.ciphers import BUILT_IN, built_in_name, load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.harness.errors import InputError
from sidelock.harness.records import Json

FIRST_COUNTER = 2
"""Of a GCM message's first block; 1 makes the tag's pad."""
NAME_A_CIPHER = f"Give `cipher`: {', '.join(BUILT_IN)}, or a .py definition."


@contextmanager
def opened(
    source: Json, cipher: str | None = None, counter: int | None = None
) -> Iterator[tuple[TraceSet, Circuit | None]]:
    """The traces, and the cipher that the user or the file names. Errors will name the file."""
    reading = Source(**source)
    circuit = None if cipher is None else load_cipher(cipher)
    try:
        traces = open_traces(reading, len(circuit.wire(PLAINTEXT)) // 8 if circuit else None)
        # A file may name only a built-in cipher: a definition is code.
        if circuit is None and (name := built_in_name(str(traces.metadata.get("cipher")))):
            circuit = load_cipher(name)
        is_gcm = traces.metadata.get("mode") == "gcm" or PLAINTEXT not in traces.arrays
        ivs = traces.arrays.get(IV)
        if ivs is not None and (is_gcm or reading.ivs or ivs.shape[1] == GCM_IV_BYTES):
            traces = as_counter_blocks(traces, FIRST_COUNTER if counter is None else counter)
        yield traces, circuit
    except InputError as error:
        raise (error if (error.place or "").startswith("--") else error.at(reading.path)) from None


def facts(traces: TraceSet) -> Json:
    return {"traces": len(traces), "samples": traces.samples, "simulated": traces.simulated}
