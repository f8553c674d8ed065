"""The simulated device itself: it encrypts, draws power, and misbehaves as often as it is told."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.board.simulated.probe import Probe


class TargetChip:
    """At most one fault strikes each encryption.

    timeout  the request is lost
    crc      a bit of the reply flips on the wire
    stale    the previous reply comes in place of this one
    reset    the device restarts first, and so loses its key
    misread  a bit of the plaintext flips on its way in
    trigger  the scope misses the encryption
    hang     nothing is encrypted any more, until the device is reset
    """

    def __init__(self, probe: Probe, faults: Mapping[str, float], rng: np.random.Generator) -> None:
        self._probe, self._rng = probe, rng
        self._faults, self._limits = [*faults, None], np.cumsum([*faults.values()])
        self.key_bytes, self.text_bytes, self.result_bytes = (n // 8 for n in probe.core.widths)
        self.trace: NDArray[np.int16] | None = None
        """What the last trigger showed the scope."""
        self.reset()

    def reset(self) -> None:
        self.key, self.result = bytes(self.key_bytes), bytes(self.result_bytes)
        self._fault: str | None = None

    def encrypt(self, text: bytes) -> bool:
        """Whether there is a new `result` to send."""
        if self._fault != "hang":
            self._fault = self._faults[np.searchsorted(self._limits, self._rng.random(), "right")]
        if self._fault in ("timeout", "hang"):
            return False
        if self._fault == "reset":
            self.reset()
        if self._fault == "misread":
            text = self._flip_bit(text)
        keys, texts = (np.frombuffer(value, np.uint8)[None] for value in (self.key, text))
        results, traces = self._probe.measure(keys, texts, self._rng)
        if self._fault != "trigger":
            self.trace = traces[0]
        if self._fault != "stale":
            self.result = results.tobytes()
        return True

    def on_the_wire(self, reply: bytes) -> bytes:
        """A reply that carries the result, as the host receives it."""
        return self._flip_bit(reply) if self._fault == "crc" else reply

    def _flip_bit(self, data: bytes) -> bytes:
        return (int.from_bytes(data) ^ 1 << int(self._rng.integers(8 * len(data)))).to_bytes(
            len(data)
        )
