"""The shift, of up to a quarter of its length, at which each trace best matches their mean."""

import numpy as np

from sidelock.attacks.power.damage import Damage
from sidelock.captures.traces.traceset import CHUNK_BYTES, Array, Rows

SHIFT = np.dtype("<i4")
COST = 16
"""Of a sample here, against one in a plain pass."""
_REFERENCE_TRACES = 200


class Aligner:
    def __init__(self, traces: Rows, damage: Damage) -> None:
        self._traces, self._damage = traces, damage
        self._samples = samples = traces.shape[1]
        self._size, reach = 1 << (samples * 5 // 4).bit_length(), samples // 4
        self._lags = np.array(sorted(range(-reach, reach + 1), key=abs), SHIFT)
        self._rows = max(1, CHUNK_BYTES // (32 * self._size))

    def _levelled(self, start: int, stop: int) -> Array:
        traces = self._damage.mended(self._traces[start:stop])
        return np.asarray(traces - traces.mean(axis=1, keepdims=True, dtype=float))

    def _match(self, traces: Array, reference: Array) -> Array:
        size, lags = self._size, self._lags
        spectra = np.fft.rfft(traces, size) * np.fft.rfft(reference, size).conj()
        return np.asarray(lags[np.fft.irfft(spectra, size)[:, lags].argmax(axis=1)])

    def reference(self) -> Array:
        """The mean starts as the first trace, and is refined on the first few."""
        head = self._levelled(0, min(_REFERENCE_TRACES, 4 * self._rows))
        reference = head[0]
        for _ in range(2):
            shifts = self._match(head, reference)
            places = (shifts - int(np.median(shifts)))[:, None] + np.arange(self._samples)
            moved = np.take_along_axis(head, places.clip(0, self._samples - 1), axis=1)
            reference = moved.mean(axis=0)
        return np.asarray(reference)

    def shifts(self, reference: Array, rows: range) -> Array:
        starts = range(rows.start, rows.stop, self._rows)
        blocks = (self._levelled(at, min(at + self._rows, rows.stop)) for at in starts)
        return np.concatenate([self._match(block, reference) for block in blocks])
