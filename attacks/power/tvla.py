"""The worker's side of `tvla`: does the power differ between fixed and random inputs?"""

import math
from statistics import NormalDist

import numpy as np

from sidelock.attacks.power import curves, doubts
from sidelock.attacks.power.leakage import Leakage
from sidelock.attacks.power.opening import facts, opened
from sidelock.attacks.power.spread import Origin
from sidelock.attacks.power.texts import with_groups
from sidelock.captures.traces.traceset import Array
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json

FALSE_ALARMS = 1e-5
CLASSIC_THRESHOLD = 4.5
FEWEST_TO_PASS = 30
_FEW_TRACES = 1000


def threshold(tests: int, traces: int) -> float:
    """The |t| that any of so many tests passes by chance with probability FALSE_ALARMS.

    `traces` is the smaller group's size. The usual 4.5 holds for one test, and long traces
    pass it by chance (Ding et al., CARDIS 2017).
    """
    z, freedom = NormalDist().inv_cdf(FALSE_ALARMS / (2 * tests)), traces - 1
    return max(CLASSIC_THRESHOLD, math.sqrt(freedom * math.expm1(z**2 / (freedom - 0.5))))


def assess(
    source: Json,
    window: str | None,
    order: int,
    align: bool,
    threads: int,
    setting: Json | None = None,
) -> Json:
    with opened(source) as (traces, _):
        traces, origin = with_groups(traces), Origin.of(setting, source=source, in_groups=True)
        leakage = Leakage.of(traces, window, threads, origin)
        leakage = leakage.aligned() if align else leakage
        # The fourth moments show wild traces, whatever the order.
        test, changes = leakage.t_test(2, grouped=True)
        if (fewest := min(test.counts)) < 2:
            cause = f"has {test.counts[0]:,} fixed and {test.counts[1]:,} random traces"
            raise InputError(cause, fix="Capture both groups, interleaved, or give --groups FILE.")
        means, variances = test.moments(1)
        varying = variances.sum(axis=0) + (means[0] != means[1])
        limit = threshold(order * max(1, int(np.count_nonzero(varying))), fewest)
        is_lopsided = fewest < _FEW_TRACES and 2 * fewest <= max(test.counts)
        values = [test.result(each, is_lopsided) for each in range(1, order + 1)]
        orders = [_summary(leakage, at, t, limit) for at, t in enumerate(values, 1)]
        warnings = leakage.warnings(varying) + doubts.warnings(traces, test, changes)
        if len(leakage.window) < traces.samples:
            warnings.append(f"only the samples {window} were tested")
        result = facts(traces) | {
            "groups": {"fixed": test.counts[0], "random": test.counts[1]},
            "threshold": curves.number(limit),
            "orders": orders,
            "warnings": warnings,
        }
        verdict = _verdict(orders, test.counts, limit, bool(varying.any()))
        if verdict["status"] == "none_found" and (why := doubts.blindness(leakage, test, limit)):
            verdict = {"status": "undecided", "reason": why}
        plotted = [curves.curve(t, leakage.window.start) for t in values]
        return {
            "result": result | verdict,
            "details": {"traces": curves.first_traces(leakage), "t": plotted},
        }


def _summary(leakage: Leakage, order: int, t: Array, limit: float) -> Json:
    size = np.abs(t)
    return {
        "order": order,
        "max_t": curves.number(size.max()),
        "sample": leakage.window[size.argmax()],
        "samples_over": int((size > limit).sum()),
        "samples_over_4.5": int((size > CLASSIC_THRESHOLD).sum()),
    }


def _verdict(orders: list[Json], counts: list[int], limit: float, varies: bool) -> Json:
    if leaking := [each for each in orders if each["samples_over"]]:
        first = leaking[0]
        reason = (
            f"at order {first['order']}, |t| reaches {first['max_t']:.4g} at sample"
            f" {first['sample']:,}, past the threshold of {limit:.3g}"
        )
        return {"status": "leakage", "reason": reason}
    if not varies:
        return {"status": "undecided", "reason": "every sample is constant: check the probe"}
    if min(counts) < FEWEST_TO_PASS:
        reason = f"a group of {min(counts)} traces is too small to show much"
        return {"status": "undecided", "reason": reason}
    effect = limit * math.sqrt(sum(1 / count for count in counts))
    reason = (
        f"|t| stays below {limit:.3g} up to order {len(orders)} in {sum(counts):,} traces. Means"
        f" that differ by less than {effect:.2g} standard deviations would need more traces,"
        " so this does not show that the device is free of leaks"
    )
    return {"status": "none_found", "reason": reason, "detectable_effect": curves.number(effect)}
