"""Trace sets that leak chosen wires of a cipher, with noise."""

import numpy as np

from sidelock.captures.traces.traceset import TraceSet
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.simulate import simulate


def weight(values):
    return np.unpackbits(values[..., None], axis=-1).sum(axis=-1).astype(float)


class Device:
    """`device["r1.s_box"]` is that wire's bytes in each of `count` encryptions under one key."""

    def __init__(self, cipher, count, seed=0, plaintexts=None):
        self.circuit = load_cipher(cipher)
        self.random = np.random.default_rng(seed)
        key_bytes, size = (len(self.circuit.wire(name)) // 8 for name in ("key", "plaintext"))
        self.key = self.circuit.format_key(int.from_bytes(self.random.bytes(key_bytes)))
        random = self.random.integers(0, 256, (count, size), np.uint8)
        self.plaintexts = random if plaintexts is None else plaintexts

    def wires(self, *names):
        numbers = [int.from_bytes(row.tobytes()) for row in self.plaintexts]
        values = simulate(self.circuit, {"key": [int(self.key, 16)], "plaintext": numbers}, names)
        sizes = (len(self.circuit.wire(name)) // 8 for name in names)
        raw = (
            b"".join(v.to_bytes(n) for v in values[name])
            for name, n in zip(names, sizes, strict=True)
        )
        return [np.frombuffer(data, np.uint8).reshape(len(numbers), -1) for data in raw]

    def __getitem__(self, name):
        return self.wires(name)[0]

    def weights(self, *names):
        """One sample for each S-box's share of each wire."""
        values = np.hstack(self.wires(*names))
        return weight(nibbles(values) if "des" in self.circuit.name else values)

    def arrays(self, signal, noise=1.0, ends=("plaintext", "ciphertext")):
        traces = signal + self.random.normal(0, noise, signal.shape)
        return {"traces": traces} | dict(zip(ends, self.wires(*ends), strict=True))

    def traces(self, signal, noise=1.0, ends=("plaintext", "ciphertext")):
        return TraceSet(self.arrays(signal, noise, ends))


def nibbles(values):
    return np.stack([values >> 4, values & 15], axis=2).reshape(len(values), -1)
