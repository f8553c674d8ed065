"""What each layer of a scheme's proof is given, assumes and rests on."""

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.proofs.manifest.tables import Mutant, Scheme, SchemeProperty
from sidelock.proofs.model import Files, Model, SchemeBinding
from sidelock.proofs.schemes.catalogue import CATALOGUE
from sidelock.proofs.schemes.loading import configure
from sidelock.rtl_props import RTL_FOLDER

STAND_INS = RTL_FOLDER / "agreement" / "properties" / "stand_ins.sv"

ASSUMPTIONS = {
    "rtl": [
        "Claims start at a reset.",
        "AES, and any multiplier, are uninterpreted functions with any delay.",
    ],
    "forge": ["The adversary has these powers and no others."],
    "model": ["The cipher is any function, and memory XORs as it is told."],
}


def model_of(scheme: Scheme, entry: SchemeProperty, files: Files) -> Model:
    engine, place = scheme.engine, f"property {entry.name}"
    _check_settings(scheme.name, entry.settings, place)
    if engine is None and entry.layer == "rtl":
        raise InputError("needs [scheme.engine]", place=place)
    sizes = {name.upper(): int(value) for name, value in entry.settings.items()}
    return Model(
        files=files,
        top=engine.top if engine else "",
        parameters=engine.parameters | sizes if engine else {},
        scheme=SchemeBinding(
            name=scheme.name,
            layer=entry.layer,
            claim=entry.claim,
            settings=entry.settings,
            engine=engine,
        ),
    )


def needs(scheme: Scheme, entry: SchemeProperty) -> list[str]:
    """A search of the model speaks for RTL only where the two are proved to agree."""
    if entry.layer != "forge" or scheme.engine is None:
        return []
    ties = [p.name for p in scheme.property if (p.layer, p.settings) == ("rtl", entry.settings)]
    if not ties:
        cause = "needs a property of the layer rtl with the same settings"
        raise InputError(cause, place=f"property {entry.name}")
    return ties


def variant_of(scheme: SchemeBinding, mutant: Mutant) -> Model:
    """A flawed model. No RTL corresponds to it."""
    place = f"mutant {mutant.name}"
    if mutant.edits or mutant.variant is None:
        raise InputError("needs a variant, and takes no edits", place=place)
    update: dict[str, object] = {"variant": mutant.variant, "engine": None}
    if scheme.layer == "forge":
        _check_settings(mutant.variant, {}, place)
        update |= {"name": mutant.variant, "settings": {}}
    return Model(files=Files(), top="", scheme=scheme.model_copy(update=update))


def _check_settings(name: str, settings: dict[str, int | bool], place: str) -> None:
    # A manifest is data, so it may not name a scheme that is a Python file.
    if name not in CATALOGUE:
        cause = f"{quoted(name)} is not a shipped scheme"
        raise InputError(cause, place=place, fix=nearest(name, CATALOGUE))
    try:
        configure(CATALOGUE[name], settings)
    except InputError as error:
        raise InputError(error.cause, place=place, fix=error.fix) from None
