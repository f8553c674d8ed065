"""Which blocks a capture encrypts, and what each must encrypt to."""

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.board.settings import FIXED_RANDOM, GCM_CORE, RANDOM, Settings
from sidelock.captures.traces.traceset import GCM_IV_BYTES, GROUP
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT
from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.evidence.hexadecimal import parse_exact
from sidelock.harness.errors import InputError

Bytes = NDArray[np.uint8]
"""One row of bytes for each encryption."""

# With a 96-bit IV, GCM makes its first pad from counter 2.
_FIRST_COUNTER = (0, 0, 0, 2)
_GCM_BLOCK, _GCM_TAG = 16, 16
_SECRETS, _BLOCKS, _BOARD = range(3)


class Plan:
    """Each chunk follows from the seed and its index, so any of them can be captured again.

    The gcm core is sent an IV and a block of zeros, so that its reply begins with the pad. What
    is stored as a plaintext is then the counter block, and as a ciphertext that pad.
    """

    def __init__(self, settings: Settings, seed: int) -> None:
        self._kind, self._seed = settings.plan, seed
        self._circuit = circuit = load_cipher(settings.cipher or "")
        widths = [len(circuit.wires[name]) for name in (KEY, PLAINTEXT, CIPHERTEXT)]
        if any(width % 8 for width in widths) or len(circuit.inputs) > 2:
            cause = "a capture needs a key and texts of whole bytes, and no other input"
            raise InputError(cause, file=settings.cipher)
        key_bytes, block_bytes, self._result_bytes = (width // 8 for width in widths)
        self.gcm = settings.core == GCM_CORE
        self._free_bytes = GCM_IV_BYTES if self.gcm else block_bytes
        self.request_bytes = GCM_IV_BYTES + _GCM_BLOCK if self.gcm else block_bytes
        self.reply_bytes = self._result_bytes + _GCM_TAG * self.gcm

        rng = self._rng(_SECRETS)
        key = _given_or("`key`", settings.key, rng.bytes(key_bytes))
        self.key = bytes.fromhex(circuit.format_key(int.from_bytes(key)))
        self.fixed = _given_or("`fixed`", settings.fixed, rng.bytes(self._free_bytes))

    def _rng(self, purpose: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([purpose, index, self._seed % (1 << 64)])

    def board_rng(self, index: int) -> np.random.Generator:
        """For a simulated board's noise and faults during one chunk."""
        return self._rng(_BOARD, index)

    def chunk(self, index: int, rows: int) -> dict[str, Bytes]:
        """Every array of the chunk but its traces, with the ciphertexts that are due."""
        rng, arrays = self._rng(_BLOCKS, index), {}
        blocks = rng.integers(256, size=(rows, self._free_bytes), dtype=np.uint8)
        if self._kind != RANDOM:
            # A coin for each trace: strict turns would let a periodic disturbance pass for a leak.
            group = arrays[GROUP] = rng.integers(2, size=rows, dtype=np.uint8)
            is_fixed = group == 0 if self._kind == FIXED_RANDOM else slice(None)
            blocks[is_fixed] = np.frombuffer(self.fixed, np.uint8)
        if self.gcm:
            blocks = np.hstack([blocks, np.full((rows, 4), _FIRST_COUNTER, np.uint8)])
        keys = np.tile(np.frombuffer(self.key, np.uint8), (rows, 1))
        return {PLAINTEXT: blocks, CIPHERTEXT: self._encrypt(blocks), KEY: keys, **arrays}

    def requests(self, plaintexts: Bytes) -> Bytes:
        """What the target is sent for each stored plaintext."""
        padding = self.request_bytes - self._free_bytes
        return np.pad(plaintexts[:, : self._free_bytes], ((0, 0), (0, padding)))

    def _encrypt(self, blocks: Bytes) -> Bytes:
        inputs = {KEY: [int.from_bytes(self.key)], PLAINTEXT: list(map(int.from_bytes, blocks))}
        results = simulate(self._circuit, inputs, [CIPHERTEXT])[CIPHERTEXT]
        joined = b"".join(result.to_bytes(self._result_bytes) for result in results)
        return np.frombuffer(joined, np.uint8).reshape(len(blocks), -1)


def _given_or(name: str, text: str | None, default: bytes) -> bytes:
    size = len(default)
    return default if text is None else parse_exact(text, 8 * size, name).to_bytes(size)
