"""A design to prove: its manifest, with every file read and every mutant planted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.manifests import read_manifest
from sidelock.harness.sources import Sources
from sidelock.proofs import tag_check
from sidelock.proofs.agreement import layers
from sidelock.proofs.generated import generate
from sidelock.proofs.manifest import (
    Edit,
    Manifest,
    Mutant,
    Property,
    Scheme,
    SchemeProperty,
    Small,
    TagCheck,
)
from sidelock.proofs.model import Binding, Files, Model
from sidelock.proofs.results import Status

MANIFEST = "proof.toml"
_HARNESS = ("tag_check.sv", "mac_handshake.sv", "ideal_mac.sv", "arbitrary_mac.sv")


@dataclass(frozen=True)
class PlantedBug:
    name: str
    bug: str
    model: Model
    control: Model
    """The same model without the bug."""
    depth: int
    stale: str = ""
    """Why it could not be planted."""


@dataclass
class Check:
    """One property of one design."""

    name: str
    claim: str
    model: Model
    small: Model
    origins: dict[str, str]
    induction_depth: int
    search_depth: int
    assumptions: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    mutants: list[PlantedBug] = field(default_factory=list)
    small_edits: list[str] = field(default_factory=list)
    plain_sby: bool = False
    cover_tasks: list[Model] = field(default_factory=list)
    expected: Status = "proved"


@dataclass(frozen=True)
class Design:
    name: str
    path: Path
    summary: str
    trusted: list[str]
    checks: list[Check]

    def beneath(self, name: str) -> list[str]:
        """The properties that one rests on, however indirectly."""
        needs = {check.name: check.needs for check in self.checks}
        found = [name]
        for each in found:
            found += [other for other in needs[each] if other not in found]
        return found[1:]

    def files(self) -> list[Path]:
        """All that was read, but for generated sources and sidelock's own properties."""
        origins = (Path(origin) for check in self.checks for origin in check.origins.values())
        own = _rtl_props() / "tag_check"
        return [self.path, *(path for path in origins if path.exists() and path.parent != own)]


def shipped() -> dict[str, Path]:
    """The manifest of each design that comes with sidelock, by name."""
    manifests = sorted(_rtl_props().glob(f"*/{MANIFEST}"))
    return {path.parent.name.replace("_", "-"): path for path in manifests}


def find(target: str) -> Path:
    """A shipped design's name, a manifest, a folder that holds one, or a .sby file."""
    path, designs = Path(target), shipped()
    name = target.casefold().replace("_", "-")
    if path.is_dir():
        # A pass of the shipped design could be taken for one of the user's own RTL.
        if name in designs and not (path / MANIFEST).exists():
            cause = f"is a folder with no {MANIFEST}, and also the name of a shipped design"
            fix = f"Add {MANIFEST} to it, or write shipped:{name} for the one that is shipped."
            raise InputError(cause, file=path, fix=fix)
        return path / MANIFEST
    name = name.removeprefix("shipped:")
    if not path.is_file() and name in designs:
        return designs[name]
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        fix = nearest(target, designs) or f"The shipped designs are {', '.join(designs)}."
        raise InputError(f"{quoted(target)} is neither a design nor a file", fix=fix)
    return path


def load(path: Path) -> Design:
    try:
        if path.suffix.lower() == ".sby":
            from sidelock.proofs.plain_sby import load_sby

            return load_sby(path)
        if path.suffix.lower() in (".v", ".sv"):
            raise InputError("is RTL, not a manifest", fix="docs/proofs.md shows how to write one.")
        return _Loader(path, read_manifest(path, Manifest)).design()
    except InputError as error:
        raise error.at(path) from None


def _rtl_props() -> Path:
    return Path(str(resources.files("sidelock.rtl_props")))


class _Loader:
    def __init__(self, path: Path, manifest: Manifest) -> None:
        self._path, self._manifest = path, manifest
        self._generated = {
            self._resolve(entry.file): generate(entry) for entry in manifest.generated
        }

    def design(self) -> Design:
        manifest, trusted = self._manifest, list(self._manifest.trusted)
        checks = [self._own_check(entry) for entry in manifest.property]
        if spec := manifest.tag_check:
            checks[:0] = [self._tag_check(spec, entry) for entry in tag_check.properties(spec)]
            trusted.append("The manifest maps the ports rightly. Reset comes once, for one cycle.")
            trusted += [
                f"The property `{name}` is not checked." for name in tag_check.left_out(spec)
            ]
        if scheme := manifest.scheme:
            checks += [self._scheme_check(scheme, entry) for entry in scheme.property]
        if not checks:
            raise InputError("names no property", fix="Add [tag_check] or a [[property]].")
        _check_unique("property", (check.name for check in checks))
        _check_unique("mutant", (mutant.name for mutant in manifest.mutant))

        by_name = {check.name: check for check in checks}
        for check in checks:
            for name in check.needs:
                _check_known(name, by_name, f"property {check.name}, needs")
        for mutant in manifest.mutant:
            _check_known(mutant.property, by_name, f"mutant {mutant.name}, property")
            check = by_name[mutant.property]
            check.mutants.append(self._plant(mutant, check))

        home = self._path.resolve().parent
        name = manifest.name or (home.name if self._path.name == MANIFEST else self._path.stem)
        return Design(name, self._path, manifest.summary, trusted, checks)

    def _resolve(self, name: str) -> Path:
        if "\0" in name:
            raise InputError(f"{quoted(name)} is not a file name")
        return self._path.parent / name.replace("\\", "/")

    def _sources(self, names: Sequence[str]) -> Sources:
        sources = Sources((), [self._resolve(name) for name in self._manifest.include_dirs])
        for path in map(self._resolve, [*self._manifest.sources, *names]):
            sources.add(path, self._generated.get(path))
        if not sources.units:
            raise InputError("names no source", place="sources")
        return sources

    def _own_check(self, entry: Property) -> Check:
        sources = self._sources(entry.sources)
        model = Model(
            files=Files.of(sources),
            top=entry.top,
            parameters=entry.parameters,
            defines=entry.defines,
            tactic=entry.tactic,
            transactions=entry.transactions,
        )
        return self._check(entry, entry, model, sources)

    def _tag_check(self, spec: TagCheck, entry: tag_check.TagProperty) -> Check:
        if spec.slots is not None and spec.invariants is None:
            raise InputError("needs invariants, which fill them", place="tag_check.slots")
        sources = self._sources([])
        design_units = list(sources.units)
        home = _rtl_props() / "tag_check"
        harness = [sources.add(home / name) for name in _HARNESS]
        binding = Binding(
            spec=spec.model_copy(update={"small": None}),
            units=design_units,
            property=sources.add(home / f"{entry.name}.svh"),
            invariants=spec.invariants and sources.add(self._resolve(spec.invariants)),
        )
        model = Model(
            files=Files(texts=sources.texts, units=harness),
            top=spec.top,
            parameters=spec.parameters,
            defines=[f"PROPERTY_{entry.name.upper()}"],
            tactic=entry.tactic,
            transactions=tag_check.transactions(spec, entry.name),
            binding=binding,
        )
        check = self._check(entry, spec, model, sources)
        if spec.small and spec.small.latency is not None:
            hasty = binding.spec.model_copy(update={"latency": spec.small.latency})
            update = {"binding": binding.model_copy(update={"spec": hasty})}
            check.small = check.small.model_copy(update=update)
        return check

    def _scheme_check(self, scheme: Scheme, entry: SchemeProperty) -> Check:
        engine, sources = scheme.engine, Sources()
        if engine and entry.layer == "rtl":
            sources = self._sources([])
            sources.add(_rtl_props() / layers.STAND_INS)
        elif engine and entry.layer == "forge":
            sources = self._sources(engine.cores)
        model = layers.model_of(scheme, entry, Files.of(sources))
        return Check(
            name=entry.name,
            claim=entry.claim,
            model=model,
            small=model,
            origins={name: str(path) for name, path in sources.origins.items()},
            induction_depth=1,
            search_depth=entry.search_depth,
            assumptions=layers.ASSUMPTIONS[entry.layer],
            needs=layers.needs(scheme, entry),
            expected=entry.expect,
        )

    def _check(
        self,
        entry: Property | tag_check.TagProperty,
        settings: Property | TagCheck,
        model: Model,
        sources: Sources,
    ) -> Check:
        origins = {name: str(path) for name, path in sources.origins.items()}
        small = settings.small or Small()
        return Check(
            name=entry.name,
            claim=entry.claim,
            model=model,
            small=self._vary(model, small, origins, "small"),
            origins=origins,
            induction_depth=settings.induction_depth,
            search_depth=max(settings.search_depth, settings.induction_depth),
            assumptions=list(entry.assumptions),
            needs=list(entry.needs),
            small_edits=[edit.replace for edit in small.edits],
        )

    def _plant(self, mutant: Mutant, check: Check) -> PlantedBug:
        place = f"mutant {mutant.name}"
        if check.model.scheme and mutant.parameters:
            # The RTL would differ from its model with or without the bug.
            raise InputError("takes no parameters: its property's settings fix them", place=place)
        control = self._vary(check.small, Small(parameters=mutant.parameters), check.origins, place)
        depth = mutant.search_depth or check.search_depth
        if control.scheme and control.scheme.layer != "rtl":
            variant = layers.variant_of(control.scheme, mutant)
            return PlantedBug(mutant.name, mutant.bug, variant, control, depth)
        if mutant.variant or not mutant.edits:
            raise InputError("needs edits, and takes no variant", place=place)
        try:
            model = self._vary(control, Small(edits=mutant.edits), check.origins, place)
        except InputError as error:
            # The RTL has changed, which is just when its properties should still be tried.
            return PlantedBug(mutant.name, mutant.bug, control, control, depth, error.cause)
        return PlantedBug(mutant.name, mutant.bug, model, control, depth)

    def _vary(self, model: Model, change: Small, origins: dict[str, str], place: str) -> Model:
        texts = dict(model.files.texts)
        for edit in change.edits:
            try:
                self._apply(edit, texts, origins)
            except InputError as error:
                raise error.at(place=place) from None
        files = model.files.model_copy(update={"texts": texts})
        parameters = model.parameters | change.parameters
        return model.model_copy(update={"files": files, "parameters": parameters})

    def _apply(self, edit: Edit, texts: dict[str, str], origins: dict[str, str]) -> None:
        staged = {Path(origin).resolve(): name for name, origin in origins.items()}
        name = staged.get(self._resolve(edit.file).resolve())
        if name is None:
            raise InputError(f"{quoted(edit.file)} is not among the property's sources")
        if (count := texts[name].count(edit.find)) != 1:
            cause = f"{quoted(edit.find)} occurs {count} times in {edit.file}, not once"
            raise InputError(cause)
        texts[name] = texts[name].replace(edit.find, edit.replace)


def _check_unique(kind: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{quoted(name)} is named twice", place=kind)
        seen.add(name)


def _check_known(name: str, known: dict[str, Check], place: str) -> None:
    if name not in known:
        raise InputError(f"{quoted(name)} is not a property", place=place, fix=nearest(name, known))
