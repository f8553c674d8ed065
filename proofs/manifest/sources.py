"""A manifest together with the files that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources
from sidelock.proofs.manifest.tables import Manifest, beside


@dataclass(frozen=True)
class OpenManifest:
    path: Path
    tables: Manifest
    generated: dict[Path, str]
    """The text of each source that sidelock writes."""

    def sources(self, names: Sequence[str] = ()) -> Sources:
        """The top-level ones, and then these."""
        sources = Sources((), [beside(self.path, name) for name in self.tables.include_dirs])
        for name in (*self.tables.sources, *names):
            path = beside(self.path, name)
            sources.add(path, self.generated.get(path))
        if not sources.units:
            raise InputError("names no source", place="sources")
        return sources
