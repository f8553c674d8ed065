"""The audit's report draws its plot from the record, so nothing is stored for it."""

from collections.abc import Sequence

from sidelock.harness.jobs import Json


def exposure_against_cache(points: Sequence[Json]) -> str:
    return ""
