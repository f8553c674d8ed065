"""Reads a manifest and its sources, and makes a check of each property."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files.manifests import read_manifest
from sidelock.harness.sources import Sources
from sidelock.proofs.agreement import layers
from sidelock.proofs.checks import Check, Design
from sidelock.proofs.elaboration.translate_off import check_nothing_is_skipped
from sidelock.proofs.manifest.tables import (
    MANIFEST,
    Generated,
    Manifest,
    Property,
    Scheme,
    SchemeProperty,
    Small,
    TagCheck,
    beside,
)
from sidelock.proofs.manifest.variants import Editor
from sidelock.proofs.model import Files, Model
from sidelock.proofs.tag_check import properties as tag_properties
from sidelock.proofs.tag_check.properties import TagProperty


def load_manifest(path: Path) -> Design:
    manifest = read_manifest(path, Manifest)
    checks = _Loader(path, manifest).checks()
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
        check.mutants.append(Editor(path, check.origins).plant(mutant, check))

    name = manifest.name or (path.resolve().parent.name if path.name == MANIFEST else path.stem)
    caveats = tag_properties.trusted(manifest.tag_check) if manifest.tag_check else []
    return Design(name, path, manifest.summary, manifest.trusted + caveats, checks)


class _Loader:
    def __init__(self, path: Path, manifest: Manifest) -> None:
        self._path, self._manifest = path, manifest
        self._generated = {
            beside(path, each.file): _generate(path, number, each)
            for number, each in enumerate(manifest.generated, 1)
        }

    def checks(self) -> list[Check]:
        manifest, checks = self._manifest, list[Check]()
        if spec := manifest.tag_check:
            checks += (self._tag_check(spec, entry) for entry in tag_properties.for_design(spec))
        checks += map(self._own_check, manifest.property)
        if scheme := manifest.scheme:
            checks += (self._scheme_check(scheme, entry) for entry in scheme.property)
        return checks

    def _sources(self, names: Sequence[str] = ()) -> Sources:
        sources = Sources((), [beside(self._path, name) for name in self._manifest.include_dirs])
        for name in (*self._manifest.sources, *names):
            path = beside(self._path, name)
            sources.add(path, self._generated.get(path))
        if not sources.units:
            raise InputError("names no source", place="sources")
        return sources

    def _own_check(self, entry: Property) -> Check:
        sources = self._sources(entry.sources)
        own = [beside(self._path, name) for name in entry.sources]
        for name, text in sources.texts.items():
            if sources.origins[name] in own or re.search(rf"\bmodule\s+{entry.top}\b", text):
                check_nothing_is_skipped(text, sources.origins[name])
        model = Model(
            files=Files.of(sources),
            top=entry.top,
            parameters=entry.parameters,
            defines=entry.defines,
            tactic=entry.tactic,
            transactions=entry.transactions,
        )
        return self._check(entry, entry, model, sources)

    def _tag_check(self, spec: TagCheck, entry: TagProperty) -> Check:
        sources = self._sources()
        invariants = beside(self._path, spec.invariants) if spec.invariants else None
        model = tag_properties.model_of(spec, entry, sources, invariants)
        check = self._check(entry, spec, model, sources)
        check.unit = tag_properties.unit_model(spec, self._sources())
        if spec.small and spec.small.latency is not None:
            check.small = tag_properties.with_latency(check.small, spec.small.latency)
        return check

    def _scheme_check(self, scheme: Scheme, entry: SchemeProperty) -> Check:
        engine, sources = scheme.engine, Sources()
        if engine and entry.layer == "rtl":
            sources = self._sources()
            sources.add(layers.STAND_INS)
        elif engine and entry.layer == "forge":
            sources = self._sources(engine.cores)
        model = layers.model_of(scheme, entry, Files.of(sources))
        return Check(
            name=entry.name,
            claim=entry.claim,
            model=model,
            small=model,
            origins=_origins(sources),
            induction_depth=1,
            search_depth=entry.search_depth,
            assumptions=layers.ASSUMPTIONS[entry.layer],
            needs=layers.needs(scheme, entry),
            expected=entry.expect,
        )

    def _check(
        self,
        entry: Property | TagProperty,
        settings: Property | TagCheck,
        model: Model,
        sources: Sources,
    ) -> Check:
        origins, small = _origins(sources), settings.small or Small()
        return Check(
            name=entry.name,
            claim=entry.claim,
            model=model,
            small=Editor(self._path, origins).vary(model, small, "small"),
            origins=origins,
            induction_depth=settings.induction_depth,
            search_depth=max(settings.search_depth, settings.induction_depth),
            assumptions=list(entry.assumptions),
            needs=list(entry.needs),
            small_edits=[edit.replace for edit in small.edits],
        )


def _generate(path: Path, number: int, entry: Generated) -> str:
    # Few manifests need the ciphers' circuits, which are slow to import.
    from sidelock.cnf_gen.ciphers import BUILT_IN, DEFAULT_CIPHER, load_cipher
    from sidelock.cnf_gen.encoding.verilog import reference_modules

    # A manifest is data, so it cannot name a cipher's file, which would run as Python.
    if entry.cipher not in BUILT_IN or not load_cipher(entry.cipher).modules:
        usual_first = dict.fromkeys([DEFAULT_CIPHER, *BUILT_IN])
        names = " or ".join(f"'{name}'" for name in usual_first if load_cipher(name).modules)
        place = f"generated[{number}].cipher"
        raise InputError(f"should be {names}", file=path, place=place)
    return reference_modules(load_cipher(entry.cipher))


def _origins(sources: Sources) -> dict[str, str]:
    return {name: str(path) for name, path in sources.origins.items()}


def _check_unique(kind: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{quoted(name)} is named twice", place=kind)
        seen.add(name)


def _check_known(name: str, known: dict[str, Check], place: str) -> None:
    if name not in known:
        raise InputError(f"{quoted(name)} is not a property", place=place, fix=nearest(name, known))
