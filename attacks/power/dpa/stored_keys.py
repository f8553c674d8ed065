"""The keys that a set stores. They may judge what an attack has found, and never guide it."""

from dataclasses import dataclass

import numpy as np

from sidelock.attacks.power.preprocessing.layouts import byte_orders
from sidelock.captures.traces.traceset import TraceSet
from sidelock.cnf_gen.circuit import KEY, Circuit
from sidelock.harness.errors import InputError

_MOST_KEYS = 1000  # that are told apart
_CHUNK_ROWS = 1 << 14


@dataclass(frozen=True)
class StoredKeys:
    circuit: Circuit
    keys: frozenset[bytes] = frozenset()

    @classmethod
    def of(cls, traces: TraceSet, circuit: Circuit) -> "StoredKeys":
        """Beside other keys, one of zeros is a row that was never filled."""
        keys: set[bytes] = set()
        try:
            for chunk in traces.chunks([KEY], _CHUNK_ROWS) if KEY in traces.arrays else ():
                rows = chunk[KEY]
                keys.update(map(bytes, rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))]))
                if len(keys) > _MOST_KEYS:
                    break
        except InputError:  # no attack needs them
            return cls(circuit)
        return cls(circuit, frozenset({key for key in keys if any(key)} or keys))

    @property
    def variety(self) -> str | None:
        if len(self.keys) < 2:
            return None
        count = f"over {_MOST_KEYS:,}" if len(self.keys) > _MOST_KEYS else f"{len(self.keys):,}"
        return f"the stored keys differ between traces: there are {count} different keys"

    @property
    def key(self) -> int | None:
        """The only one, if it is this cipher's: perhaps padded, or with its start repeated."""
        if len(self.keys) != 1:
            return None
        (stored,), size = self.keys, len(self.circuit.wire(KEY)) // 8
        key = (stored * size)[:size]
        is_whole = not any(stored[size:]) or (key * len(stored)).startswith(stored)
        return int.from_bytes(key) if is_whole else None

    def allow(self, value: int, mask: int = -1) -> bool:
        """Whether those bits of a key agree with the file. Parity bits don't count."""
        if not self.keys or (key := self.key) is None:
            return not self.keys
        return not self.circuit.key_from(self.circuit.key_bits((key ^ value) & mask))

    def agree_with(self, value: int, mask: int = -1) -> bool:
        return bool(self.keys) and self.allow(value, mask)

    def order_of(self, found: int) -> str | None:
        """The byte order in which the stored key is this one."""
        size = len(self.circuit.wire(KEY)) // 8
        data = found.to_bytes(size)
        for layout in byte_orders(size):
            if self.allow(int.from_bytes(bytes(data[at] for at in layout.places))):
                return layout.name
        return None
