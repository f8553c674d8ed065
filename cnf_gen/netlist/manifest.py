"""The TOML file that makes a cipher of a core. docs/netlists.md describes each field."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files.manifests import Edit, Table, beside, read_manifest
from sidelock.harness.sources import Sources


def _as_text(value: object) -> object:
    return str(int(value)) if isinstance(value, int) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Inputs = dict[str, Annotated[str, BeforeValidator(_as_text)]]
"""For a port or bits of one: a number, or bits of the key or the plaintext."""
Texts = Annotated[list[str], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]


class DriveStep(Table):
    inputs: Inputs = Field(default_factory=dict)
    cycles: Count | None = None
    until: str | None = None
    ciphertext: Texts = Field(default_factory=list)


class CoreMutant(Table):
    """A flawed copy of the core, which `probe` and `capture` take by its name."""

    name: str
    bug: str = ""
    edits: Annotated[list[Edit], Field(min_length=1)]


class CoreManifest(Table):
    version: Literal[1] = 1
    name: str | None = None
    sources: Annotated[Texts, Field(min_length=1)]
    include_dirs: Texts = Field(default_factory=list)
    defines: Texts = Field(default_factory=list)
    top: str
    parameters: dict[str, int | bool] = Field(default_factory=dict)
    reset: str | None = None
    reset_cycles: Annotated[int, Field(ge=1, le=1000)] = 1
    key_parity: bool = False
    inputs: Inputs = Field(default_factory=dict)
    random: Texts = Field(default_factory=list)
    """Ports, or bits of them, that are uniform and fresh in every cycle."""
    held_random: Texts = Field(default_factory=list)
    """The same, but drawn once for a run of the steps."""
    shares: dict[str, Texts] = Field(default_factory=dict)
    """For each secret, the ports or bits of ports whose XOR it is."""
    public: Texts = Field(default_factory=list)
    """For `probe`: inputs that may have any value in any cycle, which the attacker knows."""
    warm_up: Annotated[int, Field(ge=0, le=1000)] = 0
    """Cycles after the reset in which masks arrive, but no secret does yet."""
    outputs: dict[str, Texts] = Field(default_factory=dict)
    """For `probe`: the shares of each result."""
    step: list[DriveStep] = Field(default_factory=list)
    mutant: list[CoreMutant] = Field(default_factory=list)

    @property
    def tables(self) -> dict[str, Inputs]:
        """`inputs`, and then those of each step, by their place in the file."""
        steps = {f"step[{at}].inputs": step.inputs for at, step in enumerate(self.step, 1)}
        return {"inputs": self.inputs, **steps}

    @property
    def is_masked(self) -> bool:
        return bool(self.shares or self.random or self.held_random)


def read_core(path: Path, mutant: str | None = None) -> tuple[CoreManifest, Sources]:
    """A manifest, and the sources that it names from its own folder, with a mutant's edits."""
    manifest = read_manifest(path, CoreManifest)
    include_dirs = [path.parent / name.replace("\\", "/") for name in manifest.include_dirs]
    try:
        sources = Sources.named(manifest.sources, path.parent, include_dirs)
        if mutant is not None:
            _plant(mutant, manifest, path, sources)
        return manifest, sources
    except InputError as error:
        raise error if error.file else error.at(path) from None


def _plant(name: str, manifest: CoreManifest, path: Path, sources: Sources) -> None:
    found = [each for each in manifest.mutant if each.name == name]
    if len(found) != 1:
        names = ", ".join(each.name for each in manifest.mutant)
        fix = f"It has {names}." if names else "Add a [[mutant]] table."
        raise InputError(f"has {len(found) or 'no'} mutants named {quoted(name)}", fix=fix)
    staged = {origin.resolve(): file for file, origin in sources.origins.items()}
    try:
        for edit in found[0].edits:
            if (file := staged.get(beside(path, edit.file).resolve())) is None:
                raise InputError(f"{quoted(edit.file)} is not among the sources")
            sources.texts[file] = edit.made_in(sources.texts[file])
    except InputError as error:
        raise error.at(place=f"mutant {name}") from None
