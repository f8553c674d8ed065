"""Finding an inductive invariant. Only `certificate` is trusted: the rest may guess as it likes."""
