"""What one run of a method has established."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sidelock.attacks.recovery.search import Stage
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.fit import Meter, Raised


@dataclass(frozen=True, kw_only=True)
class Shortlist:
    keys: Sequence[Key]
    """Checked against every hard constraint."""
    unlisted: float = 0.0
    """The likelihood of the keys that are neither listed nor cut, over the best listed one's."""
    cut_share: float
    """A bound on the chance that the method cut the true key."""
    raised: Raised
    """The rates of errors that those two figures suppose."""
    count: int | None = None
    """How many keys meet the hard constraints, if that is proved."""
    fixed: Mapping[int, int] = field(default_factory=dict)
    """Key-side bits that they are all proved to have."""
    is_last: bool = False
    """Whether it weighs every key by all the evidence, so that no later one can say more."""
    tried: float
    """At most this many keys were compared with a ciphertext; infinite for a solver."""
    stages: Sequence[Stage]

    def including(self, others: Sequence[Key], meter: Meter) -> "Shortlist":
        keys = [*self.keys, *(key for key in others if key not in self.keys)]
        return replace(self, keys=sorted(keys, key=lambda key: -meter.fit(key).log_likelihood({})))


def ranked(
    meter: Meter, keys: Sequence[Key], cut_share: float | None, stages: Sequence[Stage]
) -> Shortlist:
    """From a list of checked keys. A `cut_share` of None says that there are no others."""
    common = {v: b for v, b in keys[0].items() if all(k[v] == b for k in keys)} if keys else {}
    return Shortlist(
        keys=list(keys),
        raised=meter.raised,
        cut_share=cut_share or 0.0,
        count=len(keys) if cut_share is None else None,
        fixed=common if cut_share is None else {},
        tried=float("inf"),
        stages=stages,
    )
