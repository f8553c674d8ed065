"""The audit's plot."""

from collections.abc import Sequence

from sidelock.harness.jobs import Json
from sidelock.reports.plots import data_url, new_plot


def exposure_against_cache(points: Sequence[Json]) -> str:
    figure, axes = new_plot("Data cache size", "Stored state bits on the bus (%)")
    sizes = [point["bytes"] for point in points]
    for name, label in (("interrupted", "interrupted and flushed"), ("evicted", "left alone")):
        axes.plot(sizes, [100 * point[name] for point in points], marker="o", label=label)
    axes.set_xscale("log", base=2)
    axes.set_xticks(
        sizes, [f"{size / 1024:g} KiB" if size >= 1024 else f"{size} B" for size in sizes]
    )
    axes.set_ylim(-4, 104)
    axes.legend(frameon=False)
    return data_url(figure)
