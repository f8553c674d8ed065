"""A manifest together with the files that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files.manifests import beside
from sidelock.harness.sources import Sources
from sidelock.proofs.manifest.tables import Manifest


@dataclass(frozen=True)
class OpenManifest:
    path: Path
    tables: Manifest
    generated: dict[Path, str]
    """The text of each source that sidelock writes."""

    def sources(self, names: Sequence[str] = ()) -> Sources:
        """The top-level ones, and then these."""
        tables, home = self.tables, self.path.parent
        folders = [beside(self.path, name) for name in tables.include_dirs]
        names = [*tables.sources, *names]
        sources = Sources.named(names, home, folders, tables.defines, self.generated)
        if sources.origins.keys().isdisjoint(sources.units):
            raise InputError("names no source", place="sources")
        return sources
