"""A manifest's `[scheme]`: a shipped scheme, proved in layers. Each layer is a kind of check.

One step settles a property, covers included, so there is no separate check of its meaning.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.sources import Sources
from sidelock.proofs.agreement import tasks
from sidelock.proofs.agreement.tasks import SchemeModel
from sidelock.proofs.kinds.check import ManifestCheck
from sidelock.proofs.manifest.sources import OpenManifest
from sidelock.proofs.manifest.tables import Mutant, SchemeProperty, SchemeTable
from sidelock.proofs.manifest.variants import Editor, PlantedBug
from sidelock.proofs.model import Files
from sidelock.proofs.schemes.catalogue import CATALOGUE
from sidelock.proofs.schemes.loading import configure
from sidelock.proofs.steps import Flow, ProofStep, StepFinding, ask
from sidelock.proofs.verdicts import Kill, ProofVerdict, from_covers, violation, without_answer
from sidelock.rtl_props import RTL_FOLDER

_STAND_INS = RTL_FOLDER / "agreement" / "properties" / "stand_ins.sv"


@dataclass(kw_only=True)
class SchemeCheck(ManifestCheck[SchemeModel]):
    assumed: ClassVar[list[str]]

    @classmethod
    @abstractmethod
    def load(cls, manifest: OpenManifest, scheme: SchemeTable, entry: SchemeProperty) -> Self: ...

    @abstractmethod
    def step(self, model: SchemeModel, depth: int) -> ProofStep: ...

    @abstractmethod
    def read(self, finding: StepFinding) -> ProofVerdict:
        """The verdict of a finding that holds or is violated."""

    @abstractmethod
    def mutate(self, mutant: Mutant, editor: Editor) -> PlantedBug[SchemeModel]: ...

    @classmethod
    def _of(cls, scheme: SchemeTable, entry: SchemeProperty, sources: Sources) -> Self:
        rtl = scheme.engine
        sizes = {name.upper(): int(value) for name, value in entry.settings.items()}
        model = SchemeModel(
            files=Files.of(sources),
            top=rtl.top if rtl else "",
            parameters=rtl.parameters | sizes if rtl else {},
            scheme=scheme.name,
            settings=entry.settings,
            rtl=rtl,
        )
        return cls(
            name=entry.name,
            claim=entry.claim,
            model=model,
            origins=sources.origins,
            parameters=model.parameters,
            assumptions=cls.assumed,
            expected=entry.expect,
            search_depth=entry.search_depth,
        )

    def decide(self, already_refuted: Callable[[], bool]) -> Flow[ProofVerdict]:
        finding = yield self.step(self.model, self.search_depth)
        is_answered = finding.status in ("holds", "violated")
        return self.read(finding) if is_answered else without_answer(finding)

    def plant(self, mutant: Mutant, editor: Editor) -> PlantedBug[SchemeModel]:
        if mutant.parameters:
            # The RTL would differ from its model with or without the bug.
            cause = "takes no parameters: its property's settings fix them"
            raise InputError(cause, place=f"mutant {mutant.name}")
        return self.mutate(mutant, editor)

    def refute(self, mutant: PlantedBug[SchemeModel]) -> Flow[Kill | ProofVerdict]:
        finding = yield self.step(mutant.model, mutant.depth)
        if finding.status == "violated":
            return Kill(self.read(finding))
        if finding.status == "holds":
            return ProofVerdict("failed", f"mutant {mutant.name} survives")
        return without_answer(finding, f"mutant {mutant.name}: ")

    def _variant(
        self, mutant: Mutant, flawed: Callable[[str], SchemeModel]
    ) -> PlantedBug[SchemeModel]:
        """A flawed model. No RTL corresponds to it."""
        if mutant.edits or mutant.variant is None:
            raise InputError("needs a variant, and takes no edits", place=f"mutant {mutant.name}")
        depth = mutant.search_depth or self.search_depth
        return PlantedBug(mutant.name, mutant.bug, flawed(mutant.variant), self.model, depth)


class AgreementCheck(SchemeCheck):
    """The RTL does what the model does."""

    layer = "rtl"
    assumed: ClassVar = [
        "Claims start at a reset.",
        "AES, and any multiplier, are uninterpreted functions with any delay.",
    ]

    @classmethod
    def load(cls, manifest: OpenManifest, scheme: SchemeTable, entry: SchemeProperty) -> Self:
        if scheme.engine is None:
            raise InputError("needs [scheme.engine]", place=f"property {entry.name}")
        sources = manifest.sources()
        sources.add(_STAND_INS)
        return cls._of(scheme, entry, sources)

    def step(self, model: SchemeModel, depth: int) -> ProofStep:
        return ask(tasks.compare, model)

    def read(self, finding: StepFinding) -> ProofVerdict:
        if finding.status == "violated":
            return violation(finding)
        assert finding.netlist
        return replace(from_covers(finding.netlist, finding.reached), netlist=finding.netlist)

    def mutate(self, mutant: Mutant, editor: Editor) -> PlantedBug[SchemeModel]:
        return editor.plant(mutant, self.model, self.search_depth)


class ForgeCheck(SchemeCheck):
    """The forgery search finds no attack on the model. One that it finds is replayed."""

    layer = "forge"
    assumed: ClassVar = ["The adversary has these powers and no others."]

    @classmethod
    def load(cls, manifest: OpenManifest, scheme: SchemeTable, entry: SchemeProperty) -> Self:
        if scheme.engine is None:
            return cls._of(scheme, entry, Sources())
        check = cls._of(scheme, entry, manifest.sources(scheme.engine.cores))
        # A search of the model speaks for RTL only where the two are proved to agree.
        tie = (AgreementCheck.layer, entry.settings)
        check.needs = [each.name for each in scheme.property if (each.layer, each.settings) == tie]
        if not check.needs:
            cause = "needs a property of the layer rtl with the same settings"
            raise InputError(cause, place=f"property {entry.name}")
        return check

    def step(self, model: SchemeModel, depth: int) -> ProofStep:
        return ask(tasks.forge, model, depth)

    def read(self, finding: StepFinding) -> ProofVerdict:
        found = finding.search
        assert found
        if finding.status == "holds":
            assert found.bound
            reason, depth = (
                f"{found.reason} on {found.bound['lines']} lines",
                found.bound["operations"],
            )
            return ProofVerdict("bounded", reason, depth, assumptions=found.adversary)
        operations = sum(step["step"] > 0 for step in found.attack)
        where = "the RTL with real AES" if finding.trace else "the model with real cryptography"
        reason = f"forged in {operations} operations, and replayed on {where}"
        return ProofVerdict(
            "failed", reason, trace=finding.trace, attack=found.attack, assumptions=found.adversary
        )

    def mutate(self, mutant: Mutant, editor: Editor) -> PlantedBug[SchemeModel]:
        def flawed(variant: str) -> SchemeModel:
            _check_settings(variant, {}, f"mutant {mutant.name}")
            return SchemeModel(files=Files(), scheme=variant)

        return self._variant(mutant, flawed)


class ClaimCheck(SchemeCheck):
    """Z3 proves the model's claim of the property's name, or all its claims if none has that name.

    The words reported are the model's own, so that they say what was proved.
    """

    layer = "model"
    assumed: ClassVar = ["The cipher is any function, and memory XORs as it is told."]

    @classmethod
    def load(cls, manifest: OpenManifest, scheme: SchemeTable, entry: SchemeProperty) -> Self:
        if (claims := CATALOGUE[scheme.name].claims) is None:
            cause = f"the model of {scheme.name} makes no claim"
            raise InputError(cause, place=f"property {entry.name}")
        check = cls._of(scheme, entry, Sources())
        names = [entry.name] if entry.name in claims.wording else list(claims.wording)
        check.model = replace(check.model, claims=names)
        clauses = (claims.wording[name] for name in names)
        check.claim = " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)
        return check

    def step(self, model: SchemeModel, depth: int) -> ProofStep:
        return ask(tasks.decide, model)

    def read(self, finding: StepFinding) -> ProofVerdict:
        if finding.status == "violated":
            return ProofVerdict("failed", "Z3 refutes the claim")
        return ProofVerdict("proved")

    def mutate(self, mutant: Mutant, editor: Editor) -> PlantedBug[SchemeModel]:
        return self._variant(mutant, lambda variant: replace(self.model, variant=variant))


_LAYERS: dict[str, type[SchemeCheck]] = {
    kind.layer: kind for kind in (AgreementCheck, ForgeCheck, ClaimCheck)
}


def checks(manifest: OpenManifest) -> Iterator[SchemeCheck]:
    if scheme := manifest.tables.scheme:
        for entry in scheme.property:
            _check_settings(scheme.name, entry.settings, f"property {entry.name}")
            yield _LAYERS[entry.layer].load(manifest, scheme, entry)


def _check_settings(name: str, settings: dict[str, int | bool], place: str) -> None:
    # A manifest is data, so it may not name a scheme that is a Python file.
    if name not in CATALOGUE:
        cause = f"{quoted(name)} is not a shipped scheme"
        raise InputError(cause, place=place, fix=nearest(name, CATALOGUE))
    try:
        configure(CATALOGUE[name], settings)
    except InputError as error:
        raise InputError(error.cause, place=place, fix=error.fix) from None
