"""The weighing moves, taking turns by the CPU time that each has had.

The move with the least weighted time goes next, so the one that suits the evidence is slowed by no
more than a constant factor. A shortlist is sound by itself, whichever moves ran before it.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from sidelock.attacks.recovery.effort import OutOfEffortError
from sidelock.attacks.recovery.planning.planner import weighing_moves
from sidelock.attacks.recovery.search import Search
from sidelock.attacks.recovery.verdict.shortlist import Shortlist

_SHORTEST_TURN = 0.01  # seconds; a move that only waits must not keep the turn
_ADRIFT_SHARE = 0.9  # with more of the likelihood cut and no key, a wider try is unlikely to help
_ADRIFT_WEIGHT, _OUTRUN_WEIGHT = 4, 32  # for such a move; and once another has found a key


@dataclass
class _Account:
    turns: Iterator[Shortlist | None]
    weight: float
    spent: float
    is_adrift: bool

    def debt(self, has_key: bool) -> float:
        penalty = (_OUTRUN_WEIGHT if has_key else _ADRIFT_WEIGHT) if self.is_adrift else 1
        return self.spent * self.weight * penalty


def shortlists(search: Search) -> Iterator[Shortlist]:
    """Until no move has more to try, or `search.effort` is spent, which may change meanwhile."""
    if search.sample.clash or not (root := search.root):
        yield Shortlist(keys=[], cut_share=0.0, count=0, used=search.used)
        return
    accounts = [
        _Account(move.candidates(root, search), move.weight, move.delay, move.is_long_shot)
        for move in weighing_moves(root.knowledge, search.effort.method)
    ]
    has_key = False
    while accounts:
        account, started = min(accounts, key=lambda each: each.debt(has_key)), time.process_time()
        try:
            search.effort.check()
            shortlist = next(account.turns)
        except StopIteration:
            accounts.remove(account)
        except OutOfEffortError:
            return
        else:
            account.spent += max(time.process_time() - started, _SHORTEST_TURN)
            if shortlist:
                account.is_adrift = not shortlist.keys and shortlist.cut_share > _ADRIFT_SHARE
                has_key |= bool(shortlist.keys)
                yield shortlist
