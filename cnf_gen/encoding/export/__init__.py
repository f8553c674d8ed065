"""Circuits and evidence as files that other solvers read."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Exported:
    """Where a model's map is, and the model's size."""

    map: str | None = None
    variables: int | None = None
    clauses: int | None = None
    gates: int | None = None


def wire_map_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.map.json")
