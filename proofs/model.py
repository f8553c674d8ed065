"""What one solver run is about. It is all data, and so is the key of a cached finding."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sidelock.harness.sources import Sources, names_unknown_files
from sidelock.proofs.manifest.tables import DEFAULT_TACTIC, Transaction

INDUCTION, PROMPT = "SIDELOCK_INDUCTION", "SIDELOCK_PROMPT"
"""Defined for an induction, and for a first, quick search."""


@dataclass(frozen=True)
class Files:
    """Sources by content, so that a job cannot see a file change under it."""

    texts: dict[str, str] = field(default_factory=dict)
    units: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, sources: Sources) -> Self:
        return cls(dict(sources.texts), list(sources.units))

    def sources(self, origins: dict[str, Path]) -> Sources:
        sources = Sources()
        sources.texts, sources.units = dict(self.texts), list(self.units)
        sources.origins = dict(origins)
        return sources


@dataclass(frozen=True, kw_only=True)
class ProofModel:
    """A kind of proof that needs more than this has a subclass."""

    files: Files
    top: str = ""
    parameters: dict[str, int] = field(default_factory=dict)
    defines: list[str] = field(default_factory=list)
    tactic: str = DEFAULT_TACTIC
    """The engine that is to answer, by its name in engines/catalogue.py."""
    transactions: list[Transaction] = field(default_factory=list)
    choice: str | None = None
    """An `anyconst` wire of sidelock's own, for which a proof with any one value is enough."""

    @property
    def is_self_contained(self) -> bool:
        """Whether its content is all that is read. A macro could name any file."""
        return not names_unknown_files(self.files.texts.values())

    def mentions(self, define: str) -> bool:
        return any(define in text for text in self.files.texts.values())
