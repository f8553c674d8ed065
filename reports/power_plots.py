"""Reports draw their plots from the record's curves, so nothing is stored for them."""

from collections.abc import Sequence

from sidelock.harness.jobs import Json


def of_attack(details: Json, means: bool) -> Json:
    return {}


def of_t_test(details: Json, threshold: float) -> Json:
    return {}


def of_snr(details: Json, rows: Sequence[Json]) -> Json:
    return {}
