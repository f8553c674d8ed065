"""The jobs of `dpa`, `tvla` and `snr`. Each loads numba only when it is called."""

from sidelock.attacks.power import results
from sidelock.attacks.power.options import AttackPlan, ModelChoice, Sharing
from sidelock.attacks.power.results import Analysis
from sidelock.attacks.power.source import Reading


def dpa(
    reading: Reading, choice: ModelChoice, plan: AttackPlan, sharing: Sharing
) -> Analysis[results.DpaFindings, results.DpaPlots]:
    from sidelock.attacks.power.dpa.task import attack

    return attack(reading, choice, plan, sharing)


def tvla(
    reading: Reading, order: int, align: bool, sharing: Sharing
) -> Analysis[results.TvlaFindings, results.TvlaPlots]:
    from sidelock.attacks.power.assessment.tvla import assess

    return assess(reading, order, align, sharing)


def snr(
    reading: Reading, choice: ModelChoice, key: str | None, align: bool, sharing: Sharing
) -> Analysis[results.SnrFindings, results.SnrPlots]:
    from sidelock.attacks.power.snr import measure

    return measure(reading, choice, key, align, sharing)
