"""Circuits and evidence as files that other solvers read."""

from pathlib import Path


def wire_map_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.map.json")
