"""The parts of an audit's result, which users index. docs/audit.md describes each field."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict, get_args

BUS, RESIDUE, ACCESS = OBSERVERS = ("bus", "residue", "access")
FAULTS = "faults"
"""The observer that `faults` adds."""

AuditVerdict = Literal[
    "recovered", "bypassed", "bounded", "secret_dependent", "undecided", "nothing_observed"
]
VERDICTS: tuple[AuditVerdict, ...] = get_args(AuditVerdict)
"""The worst first."""

Never = Literal[
    "jumped", "fell through", "went elsewhere", "chose the other way", "let the secret through"
]
NOT_OBSERVED = (
    "power",
    "loaded values",
    "speculative execution",
    "secrets that an untried shift or store would move",
    "paths that were not run",
)
NOT_FAULTED = (
    "two faults in a run",
    "faults in memory, in cleanup or in a check's setup",
    "faults that work only for other inputs",
)
INEFFECTIVE_FAULTS = "attacks on whether a fault had any effect"
"""On a cipher, these get past a comparison of two results."""

FaultOutcome = Literal["exploitable", "detected", "crashed", "hung", "harmless", "no_effect"]
FAULT_OUTCOMES: tuple[FaultOutcome, ...] = get_args(FaultOutcome)
SuccessSource = Literal["given", "accepted call", "convention"]
FaultEffect = Literal["success", "near_success", "key", "part_of_key", "wrong_output"]


def worst(verdicts: Iterable[AuditVerdict]) -> AuditVerdict:
    return min(verdicts, key=VERDICTS.index)


class SourceLine(TypedDict):
    function: str | None
    file: str | None
    line: int | None


class LeakSite(SourceLine):
    count: int
    stack: list[SourceLine]


class Witness(TypedDict):
    """Two runs that differ at a finding: their buffers in hex. Only the secrets differ."""

    public: dict[str, str]
    secrets: list[dict[str, str]]


class UntakenBranch(SourceLine):
    """A branch or a selection. `targets` are the places that an indirect branch did go to."""

    address: int
    never: Never
    targets: list[SourceLine]


class InjectedFault(TypedDict):
    """On that `visit` to the instruction, from 1. A skip has no `register`."""

    address: int
    visit: int
    register: str | None
    bit: int | None
    result: str


class FaultCampaign(TypedDict):
    models: list[str]
    inputs: int
    injected: int
    outcomes: dict[FaultOutcome, int]
    hang_limit: int
    success: list[str]
    success_from: SuccessSource | None


class VariableFinding(TypedDict):
    observer: str
    stage: str
    variable: str
    storage: str
    function: str | None
    file: str | None
    line: int | None
    stack: list[SourceLine]
    count: int
    sites: list[LeakSite]
    depends_on: str
    wires: list[str]
    wire_bits: int
    match: list[str]
    unmatched_bits: int
    outcome_bits: int
    spread: int
    shown_by: Literal["runs", "tracker"]
    witness: Witness | None
    fix: str
    fingerprint: str
    in_baseline: bool
    fails: bool
    effect: NotRequired[FaultEffect]
    faults: NotRequired[list[InjectedFault]]


class VariableSet(TypedDict):
    variables: list[str]
    smallest: bool


class LiveVariable(TypedDict):
    variable: str
    bytes: int


class BlocksTried(TypedDict):
    observations: int
    recovered: bool


class StageResult(TypedDict):
    verdict: AuditVerdict
    reason: str
    key: str | None
    work_log2: int | None
    attack_finished: bool
    enabling_set: VariableSet | None
    protect: VariableSet | None
    live_context: list[LiveVariable]
    by_observations: list[BlocksTried]
    observations_needed: int | None


class ObserverResult(TypedDict):
    verdict: AuditVerdict
    reason: str
    key: str | None
    stages: dict[str, StageResult]
    findings: list[VariableFinding]


class ExposurePoint(TypedDict):
    """The shares of the stored state that a cache of this many bytes lets out."""

    bytes: int
    evicted: float
    interrupted: float
