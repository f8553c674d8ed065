"""The plaintexts and ciphertexts of a trace set, as an attack uses them."""

from collections import Counter

import numpy as np

from sidelock.attacks.power.preprocessing.cleaning import flat_means_blank, is_flat
from sidelock.attacks.power.preprocessing.leakage import Filter, Leakage
from sidelock.captures.traces.traceset import TRACES, Array, Chunk, TraceSet
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.evidence.known import Pair
from sidelock.harness.errors import InputError

ENDS = (PLAINTEXT, CIPHERTEXT)
_PROBE_ROWS = 1024  # texts that tell models apart; any others only add bits that vary
_COUNTED_ROWS = 1 << 14  # at a time, to bound the memory
_BLANKS_PROBED = 8  # of the traces whose text is zero; each is a read of its own
_FEW_VALUES = 16  # of a byte; with fewer, wrong guesses fit as well as the right one
_CHECKED_PAIRS = 64  # far more than make a key unique, so some may be stored wrongly


def ends_of(traces: TraceSet, circuit: Circuit) -> list[str]:
    if not (ends := [end for end in ENDS if end in traces.arrays]):
        fix = "Give `plaintexts` FILE or `ciphertexts` FILE."
        raise InputError("has neither plaintexts nor ciphertexts", fix=fix)
    for end in ends:
        size, needed = traces.arrays[end].shape[1], len(circuit.wire(end))
        if 8 * size != needed:
            cause = f"its {end}s have {size} bytes, and those of {circuit.name} have {needed // 8}"
            raise InputError(cause, fix="Check `cipher`.")
    return ends


def fixed_text(traces: TraceSet, name: str = PLAINTEXT) -> Array | None:
    """A text that a tenth of the traces share, and more than a few, in the first chunk with one.

    Rows that were never filled share a text too, and don't count.
    """
    for start in range(0, len(traces), _COUNTED_ROWS):
        texts = list(map(bytes, traces.arrays[name][start : start + _COUNTED_ROWS]))
        rows = len(texts)
        for text, count in Counter(texts).most_common(2):
            if count < max(4, rows / 10):
                break
            holders = [start + at for at, each in enumerate(texts) if each == text]
            if any(text) or not _are_blank(traces, holders[:: -(-count // _BLANKS_PROBED)]):
                return np.frombuffer(text, np.uint8)
            rows -= count
    return None


def _are_blank(traces: TraceSet, rows: list[int]) -> bool:
    stored = traces.arrays[TRACES]
    return all(is_flat(stored[at : at + 1])[0] for at in rows) and flat_means_blank(traces)


def without_fixed_group(leakage: Leakage, end: str) -> Leakage:
    """One text in half of the traces would correlate with every guess that it is extreme for."""
    if (fixed := fixed_text(leakage.traces, end)) is None:
        return leakage
    return leakage.only(Filter(end, list(range(len(fixed))), fixed.tolist(), wanted=False))


def _texts(leakage: Leakage, end: str, chunk: Chunk) -> Array:
    keep = np.ones(len(chunk[end]), bool)
    for accept in leakage.filters:
        keep &= accept(chunk)
    return np.asarray(chunk[end][keep])


def for_end(leakage: Leakage, end: str) -> tuple[Leakage, Array]:
    """The traces to attack from one end, and some texts that show which of its bits vary.

    A byte with only a few values, such as the top of a counter, says too little about its
    subkey, and would spoil the next layer. If enough traces remain, it is held at one value.
    """
    counts = np.zeros((leakage.traces.arrays[end].shape[1], 256), np.int64)
    for chunk in leakage.traces.chunks(ENDS, 1 << 16):
        counts += [np.bincount(byte, minlength=256) for byte in _texts(leakage, end, chunk).T]
    values, share = np.count_nonzero(counts, axis=1), counts.max(axis=1) / max(counts[0].sum(), 1)
    held = np.flatnonzero((values > 1) & (values < _FEW_VALUES))
    if len(held) and values.max() >= 4 * _FEW_VALUES and share[held].prod() >= 1 / _FEW_VALUES:
        usual = counts.argmax(axis=1)[held]
        leakage = leakage.only(Filter(end, held.tolist(), usual.tolist(), wanted=True))
    probe = np.empty((0, len(counts)), np.uint8)
    for chunk in leakage.traces.chunks(ENDS, 1 << 16):
        if len(texts := _texts(leakage, end, chunk)):
            probe = np.vstack([probe, texts[: max(0, _PROBE_ROWS - len(probe))]])
            unseen = ~np.bitwise_or.reduce(probe ^ probe[0])
            changes = np.unpackbits((texts ^ probe[0]) & unseen, axis=1)
            probe = np.vstack([probe, texts[np.unique(changes.argmax(0)[changes.any(0)])]])
    return leakage, probe


def first_pairs(traces: TraceSet) -> list[Pair]:
    """Distinct pairs from the start of the set; none if it lacks either text."""
    head = traces.read(0, 16 * _PROBE_ROWS, ENDS)
    varying = [bool((texts != texts[0]).any()) for texts in head.values()]
    # A text that never varies while the other does is only a placeholder.
    rows = zip(*head.values(), strict=True) if varying in ([True] * 2, [False] * 2) else ()
    distinct = {bytes(plain): bytes(encrypted) for plain, encrypted in rows}
    return list(distinct.items())[:_CHECKED_PAIRS]
