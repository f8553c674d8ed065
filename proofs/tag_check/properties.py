"""The shipped tag-check properties: what each claims, assumes and rests on."""

from dataclasses import dataclass
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources
from sidelock.proofs.manifest.tables import DEFAULT_TACTIC, TagCheck, Transaction
from sidelock.proofs.model import Files, ProofModel
from sidelock.rtl_props import RTL_FOLDER

HARNESS_FOLDER = RTL_FOLDER / "tag_check"
_HARNESS = ("tag_check.sv", "mac_handshake.sv", "ideal_mac.sv", "arbitrary_mac.sv")


@dataclass(frozen=True, kw_only=True)
class BoundModel(ProofModel):
    """A design under one property. The names below are among its files."""

    spec: TagCheck
    design_units: list[str]
    property_file: str
    invariants: str | None


@dataclass(frozen=True)
class TagProperty:
    name: str
    claim: str
    assumptions: list[str]
    needs: list[str]
    tactic: str = DEFAULT_TACTIC


def for_design(spec: TagCheck) -> list[TagProperty]:
    mac = spec.mac
    unit = (
        f"`{mac.instance}` takes one request at a time and reads it when it starts. Its answer"
        f" depends only on one fixed key, `{mac.nonce}` and `{mac.data}`, and its timing on no"
        " secret."
    )
    ideal = (
        f"`{mac.instance}` is ideal while no nonce seals twice: memory cannot guess the tag of a"
        " message that was never sealed. Each reset is followed by a new key."
    )
    secrets = ", ".join(f"`{name}`" for name in spec.secret_inputs) or "no input"
    hidden = "Key and expected tag reach no output, the CPU's read data included, nor its timing."
    if mac.result:
        when = ", and only as it is released" if spec.read_data_is_gated else ""
        hidden += f" Plaintext reaches only the CPU's read data{when}."
    every = [
        TagProperty(
            "soundness",
            "Data released for an address is the last data written there, whatever memory returns.",
            [unit, ideal],
            ["nonce", "secrecy"],
            "words",
        ),
        TagProperty(
            "completeness",
            f"With honest memory there is no alarm, and each request is answered within"
            f" `{spec.answer_within}` cycles.",
            [
                unit,
                "Memory returns what was last written.",
                f"The design waits at most Latency = `{spec.latency}` cycles in a row for memory,"
                f" `{mac.instance}` or the CPU.",
                f"There are at most `{spec.max_writes}` writes.",
            ],
            [],
        ),
        TagProperty(
            "nonce",
            "No nonce seals twice under one key, whatever memory returns.",
            [unit, ideal],
            ["secrecy"],
        ),
        TagProperty(
            "secrecy",
            hidden,
            [
                unit,
                ideal,
                f"Two copies differ in {secrets} and in all that `{mac.instance}` answers, but"
                " agree on ciphertexts, written tags and check outcomes.",
                *([f"Lines with `{mac.public}` hold no secret."] if mac.public else []),
            ],
            ["nonce"],
        ),
        TagProperty(
            "tag_bits",
            "Every tag bit is compared: after a mismatch nothing is released or written.",
            [unit],
            [],
        ),
        TagProperty(
            "alarm",
            "A failed check raises a lasting alarm, under which nothing is released or written.",
            [unit],
            [],
        ),
    ]
    return [each for each in every if each.name not in _left_out(spec)]


def _left_out(spec: TagCheck) -> list[str]:
    return [*spec.skip, *(["alarm"] if spec.alarm is None else [])]


def trusted(spec: TagCheck) -> list[str]:
    return [
        "The manifest maps the ports rightly. Reset comes once, for one cycle.",
        *(f"The property `{name}` is not checked." for name in _left_out(spec)),
    ]


def model_of(
    spec: TagCheck, entry: TagProperty, sources: Sources, invariants: Path | None
) -> BoundModel:
    """`sources` has the design's files, and gains the property's."""
    if spec.slots is not None and invariants is None:
        raise InputError("needs invariants, which fill them", place="tag_check.slots")
    design_units = list(sources.units)
    harness = [sources.add(HARNESS_FOLDER / name) for name in _HARNESS]
    property_file = sources.add(HARNESS_FOLDER / f"{entry.name}.svh")
    invariants_file = sources.add(invariants) if invariants else None
    return BoundModel(
        files=Files(texts=sources.texts, units=harness),
        top=spec.top,
        parameters=spec.parameters,
        defines=[f"PROPERTY_{entry.name.upper()}"],
        tactic=entry.tactic,
        transactions=_transactions(spec, entry.name),
        spec=spec.model_copy(update={"small": None}),
        design_units=design_units,
        property_file=property_file,
        invariants=invariants_file,
    )


def unit_model(spec: TagCheck, sources: Sources) -> BoundModel:
    """For the check of the unit's inputs, which all the properties share."""
    bare = spec.model_copy(update={"slots": None, "invariants": None})
    return model_of(bare, TagProperty("unit_inputs", "", [], []), sources, None)


def _transactions(spec: TagCheck, name: str) -> list[Transaction]:
    answer = ["mac_tag", *(["mac_result"] if spec.mac.result else [])]
    rows = {
        "memory answers": ["mem_answers", "mem_read_data", "mem_read_tag"],
        "CPU gets data": ["cpu_gets_data", "cpu_read_data"],
        "CPU writes": ["cpu_writes", "cpu_address", "cpu_write_data"],
        "CPU reads": ["cpu_reads", "cpu_address"],
        "unit seals": ["mac_seals", "mac_nonce", "mac_data"],
        "unit checks": ["mac_opens", "mac_nonce", "mac_data"],
        "unit answers": ["mac_answers", *answer],
        "memory is read": ["mem_reads", "mem_address"],
        "memory is written": ["mem_writes", "mem_address", "mem_write_data", "mem_write_tag"],
        "alarm": ["alarm_rises"],
    }
    if name == "secrecy":
        rows["the copies differ"] = ["copies_differ", "outward", "twin_outward"]
        rows["read data differs"] = ["read_data_differs", "cpu_read_data", "twin_cpu_read_data"]
    return [Transaction(name=event, when=when, show=show) for event, (when, *show) in rows.items()]
