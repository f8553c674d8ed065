"""Whether the groups' inputs differ as a fixed-against-random test needs them to."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.captures.traces.traceset import GROUP, TEXTS, Array, TraceSet
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY
from sidelock.harness.errors import InputError

_COUNTED = 1024  # of a group's texts, to find its commonest
_CONTRAST = 0.9  # between the groups' shares of the fixed text; a few may be stored wrongly
_REPEATED = 0.1  # of a group, for a text to be meant as a fixed one
_CHUNK_ROWS = 1 << 14


@dataclass(frozen=True)
class Inputs:
    """For each array of texts: how much of group j has the commonest text of group i, at [i, j]."""

    shares: dict[str, Array]

    @classmethod
    def of(cls, traces: TraceSet) -> "Inputs":
        shares = {}
        for name in (name for name in TEXTS if name in traces.arrays):
            try:
                shares[name] = _shares(traces, name)
            except InputError:
                if name != KEY:  # no test needs it
                    raise
        return cls(shares)

    @property
    def texts(self) -> list[str]:
        return [name for name in self.shares if name != KEY]

    @property
    def _constant(self) -> list[str]:
        return [name for name, shares in self.shares.items() if shares.min() > _CONTRAST]

    @property
    def are_the_same(self) -> bool:
        """Whether both groups are known to have had one text and one key."""
        names = set(self.shares)
        shows_both = CIPHERTEXT in names or (KEY in names and len(names) > 1)
        return shows_both and all(shares.min() == 1 for shares in self.shares.values())

    @property
    def fault(self) -> str | None:
        """Why a leak need not make these groups differ. A set with no texts shows no fault."""
        if any(np.abs(s[:, 0] - s[:, 1]).max() > _CONTRAST for s in self.shares.values()):
            return None
        if not (texts := self.texts):
            return None
        if not (varied := [name for name in texts if name not in self._constant]):
            return f"both groups have one {texts[0]}, so this tests the bench and not the device"
        shares = self.shares[varied[0]]
        if shares.max() < _REPEATED:
            return f"neither group is fixed: no {varied[0]} repeats in most of one"
        if shares[np.unravel_index(shares.argmax(), shares.shape)[0]].min() == 0:
            return f"neither group is fixed: at most {shares.max():.0%} of one share a {varied[0]}"
        return (
            "the fixed text is in both groups, and so are others: check the groups and their order"
        )


def _shares(traces: TraceSet, name: str) -> Array:
    seen: list[list[bytes]] = [[], []]
    for chunk in traces.chunks([name, GROUP], _CHUNK_ROWS):
        for group, texts in enumerate(seen):
            texts += map(bytes, chunk[name][chunk[GROUP] == group][: _COUNTED - len(texts)])
        if min(map(len, seen)) == _COUNTED:
            break
    commonest = [np.frombuffer(Counter(texts).most_common(1)[0][0], np.uint8) for texts in seen]
    counts, sizes = np.zeros((2, 2)), np.zeros(2)
    for chunk in traces.chunks([name, GROUP], _CHUNK_ROWS):
        sizes += np.bincount(chunk[GROUP], minlength=2)
        counts += [np.bincount(chunk[GROUP], (chunk[name] == t).all(axis=1), 2) for t in commonest]
    return ratio(counts, sizes)
