"""The jobs behind `capture`: try the bench, record each chunk, and join the chunks.

A finished chunk is a trace file of its own in the run's folder. A chunk's job looks for that file
first, which is all there is to resuming.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sidelock.captures.board.settings import RANDOM, Settings
from sidelock.captures.board.simulated.core import core_of
from sidelock.captures.board.simulated.toggles import PHASES
from sidelock.captures.board.sources import open_source, plan_for
from sidelock.captures.damage import reading
from sidelock.captures.traces.traceset import METADATA, TRACES, Array, Chunk
from sidelock.captures.traces.write import write_traces
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT
from sidelock.harness.errors import InputError
from sidelock.harness.records import Json

_CHUNK_SAMPLES = 1 << 21
_BULK_ROWS = 8192
_LINK_ROWS = 256  # a few seconds of a bench's time
_PLOTTED_POINTS = 1500
_PUBLIC_SETTINGS = (
    "board",
    "target",
    "cipher",
    "core",
    "parameters",
    "plan",
    "gain",
    "offset",
    "noise",
    "jitter",
)


def _record(settings: Settings, seed: int, index: int, rows: int) -> tuple[Chunk, Json]:
    plan, source = plan_for(settings, seed), open_source(settings, seed, index)
    started = time.monotonic()
    texts = plan.chunk(index, rows)
    traces, retries = source.record(plan.requests(texts[PLAINTEXT]), texts[CIPHERTEXT])
    at_limit = (traces <= 0) | (traces >= settings.scope.top_code)
    counts = {"traces": rows, "clipped": int(at_limit.any(axis=1).sum()), "retries": retries}
    return {TRACES: traces, **texts}, counts | {"seconds": time.monotonic() - started}


def try_bench(settings: Json, seed: int) -> Json:
    """Capture one trace and drop it, so that a wrong set-up shows before anything is stored."""
    chosen = Settings(**settings)
    plan, (chunk, _) = plan_for(chosen, seed), _record(chosen, seed, 0, 1)
    samples = chunk[TRACES].shape[1]
    most = _LINK_ROWS if chosen.target else _BULK_ROWS
    core = core_of(chosen) if chosen.core else None
    computed = max(samples, PHASES * core.cycles if core else 0)
    return {
        "key": plan.key.hex(),
        "fixed": None if chosen.plan == RANDOM else plan.fixed.hex(),
        "samples": samples,
        "chunk_rows": max(1, min(most, _CHUNK_SAMPLES // computed)),
        "row_bytes": sum(array.nbytes for array in chunk.values()),
        "netlist": core
        and {name: getattr(core, name) for name in ("gates", "flip_flops", "cycles")},
    }


def _metadata(settings: Settings, seed: int) -> Json:
    """Without the seed, from which the key may follow."""
    described = {name: getattr(settings, name) for name in _PUBLIC_SETTINGS}
    described |= {"simulated": settings.simulated, "adc_bits": settings.scope.bits}
    return described | ({"mode": "gcm"} if plan_for(settings, seed).gcm else {})


def _chunk_path(folder: str, settings: Settings, seed: int, index: int) -> Path:
    return Path(folder, f"{settings.chunk_prefix(seed)}-{index:06}.npz")


def _read_chunk(path: Path) -> tuple[dict[str, Array], Json] | None:
    """None for a chunk that is absent or damaged: reading an array checks its CRC."""
    try:
        with reading(path), path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            arrays = dict(file)
            return arrays, json.loads(str(arrays.pop(METADATA)))["counts"]
    except InputError:
        return None


def capture_chunk(settings: Json, seed: int, folder: str, index: int, rows: int) -> Json:
    chosen = Settings(**settings)
    path = _chunk_path(folder, chosen, seed, index)
    if kept := _read_chunk(path):
        return kept[1] | {"resumed": rows}
    chunk, counts = _record(chosen, seed, index, rows)
    write_traces(path, [chunk], _metadata(chosen, seed) | {"counts": counts}, receipt=False)
    return counts | {"resumed": 0}


def join_chunks(
    settings: Json, seed: int, folder: str, chunks: int, output: str, store_key: bool
) -> Json:
    """Write the trace file, and return curves for the report: a point stands for `step` samples."""
    chosen = Settings(**settings)
    curves: dict[str, Array] = {}

    def read() -> Iterator[Chunk]:
        for index in range(chunks):
            path = _chunk_path(folder, chosen, seed, index)
            if (kept := _read_chunk(path)) is None:
                raise InputError("is damaged", file=path, fix="It will be captured again.")
            traces = kept[0][TRACES]
            first = curves.setdefault("first", traces[0].copy())
            curves["low"] = np.minimum(curves.get("low", first), traces.min(axis=0))
            curves["high"] = np.maximum(curves.get("high", first), traces.max(axis=0))
            yield {name: array for name, array in kept[0].items() if store_key or name != KEY}

    write_traces(Path(output), read(), _metadata(chosen, seed))
    step = -(-len(curves["first"]) // _PLOTTED_POINTS)
    starts = np.arange(0, len(curves["first"]), step)
    return {
        "step": step,
        "first": curves["first"][starts].tolist(),
        "low": np.minimum.reduceat(curves["low"], starts).tolist(),
        "high": np.maximum.reduceat(curves["high"], starts).tolist(),
    }
