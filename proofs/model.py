"""What one solver run is about. It is all data, and so is the key of a cached finding."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

from pathlib import Path

from sidelock.harness.files.manifests import Table
from sidelock.harness.sources import Sources
from sidelock.proofs.manifest.tables import Engine, Parameters, Tactic, TagCheck, Transaction
from sidelock.proofs.results import Layer

INDUCTION, PROMPT = "SIDELOCK_INDUCTION", "SIDELOCK_PROMPT"
"""Defined for an induction, and for a first, quick search."""


class Files(Table):
    """Sources by content, so that a job cannot see a file change under it."""

    texts: dict[str, str] = {}
    units: list[str] = []

    @classmethod
    def of(cls, sources: Sources) -> "Files":
        return cls(texts=dict(sources.texts), units=list(sources.units))

    def sources(self, origins: dict[str, str]) -> Sources:
        sources = Sources()
        sources.texts, sources.units = dict(self.texts), list(self.units)
        sources.origins = {name: Path(origin) for name, origin in origins.items()}
        return sources


class Binding(Table):
    """A design to put under one tag-check property. The names are among the model's files."""

    spec: TagCheck
    units: list[str]
    property: str
    invariants: str | None


class SchemeBinding(Table):
    """A scheme's model, and the layer at which to check it."""

    name: str
    layer: Layer
    claim: str
    settings: dict[str, int | bool]
    engine: Engine | None
    variant: str | None = None


class Model(Table):
    files: Files
    top: str
    parameters: Parameters = {}
    defines: list[str] = []
    tactic: Tactic = "bits"
    transactions: list[Transaction] = []
    binding: Binding | None = None
    scheme: SchemeBinding | None = None

    def mentions(self, define: str) -> bool:
        return any(define in text for text in self.files.texts.values())
