"""What the attacks on one view give back. An audit with no cipher imports only these."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Prospect:
    """The bits that deduction leaves to guess, and whether an attack looks likely to finish."""

    work_log2: int
    is_promising: bool


@dataclass(frozen=True)
class KeyAnswer:
    key: str | None = None
    fixed_bits: int = 0


@dataclass(frozen=True)
class FindingSets:
    """Findings by their numbers. Only a complete search has a smallest set to protect."""

    enabling: list[int]
    protect: list[int]
    is_complete: bool


@dataclass
class Attempts:
    """What the jobs about one view gave. `cut_short` is how an unfinished attack ended."""

    prospect: Prospect | None = None
    answer: KeyAnswer = field(default_factory=KeyAnswer)
    cut_short: str | None = None
    keys: dict[int, str | None] = field(default_factory=dict)
    """From each number of blocks that was tried."""
    sets: FindingSets | None = None
    key_from_set: str | None = None
    blocks_needed: int | None = None
