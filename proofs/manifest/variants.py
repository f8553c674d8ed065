"""Changed copies of a property's model: its small variant, and its mutants."""

from pathlib import Path

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.agreement import layers
from sidelock.proofs.checks import Check, PlantedBug
from sidelock.proofs.manifest.tables import Edit, Mutant, Small, beside
from sidelock.proofs.model import Model


class Editor:
    """Makes a manifest's edits in the files of one property, whose paths are `origins`."""

    def __init__(self, manifest: Path, origins: dict[str, str]) -> None:
        self._manifest = manifest
        self._staged = {Path(origin).resolve(): name for name, origin in origins.items()}

    def plant(self, mutant: Mutant, check: Check) -> PlantedBug:
        place = f"mutant {mutant.name}"
        if check.model.scheme and mutant.parameters:
            # The RTL would differ from its model with or without the bug.
            raise InputError("takes no parameters: its property's settings fix them", place=place)
        control = self.vary(check.small, Small(parameters=mutant.parameters), place)
        depth = mutant.search_depth or check.search_depth
        if control.scheme and control.scheme.layer != "rtl":
            variant = layers.variant_of(control.scheme, mutant)
            return PlantedBug(mutant.name, mutant.bug, variant, control, depth)
        if mutant.variant or not mutant.edits:
            raise InputError("needs edits, and takes no variant", place=place)
        try:
            model = self.vary(control, Small(edits=mutant.edits), place)
        except InputError as error:
            # The RTL has changed, which is just when its properties should still be tried.
            return PlantedBug(mutant.name, mutant.bug, control, control, depth, error.cause)
        return PlantedBug(mutant.name, mutant.bug, model, control, depth)

    def vary(self, model: Model, change: Small, place: str) -> Model:
        texts = dict(model.files.texts)
        for edit in change.edits:
            try:
                self._apply(edit, texts)
            except InputError as error:
                raise error.at(place=place) from None
        files = model.files.model_copy(update={"texts": texts})
        parameters = model.parameters | change.parameters
        return model.model_copy(update={"files": files, "parameters": parameters})

    def _apply(self, edit: Edit, texts: dict[str, str]) -> None:
        name = self._staged.get(beside(self._manifest, edit.file).resolve())
        if name is None:
            raise InputError(f"{quoted(edit.file)} is not among the property's sources")
        if (count := texts[name].count(edit.find)) != 1:
            cause = f"{quoted(edit.find)} occurs {count} times in {edit.file}, not once"
            raise InputError(cause)
        texts[name] = texts[name].replace(edit.find, edit.replace)
