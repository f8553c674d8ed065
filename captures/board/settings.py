"""What to capture, and from what. Whatever can be refused without a board is refused here."""

import hashlib
import json
import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from sidelock.cnf_gen.ciphers import built_in_name
from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.jobs import Json
from sidelock.harness.options import check_positive


class Scope(NamedTuple):
    model: str
    """As `chipwhisperer.scope` names it."""
    bits: int
    most_samples: int
    gains: tuple[float, float]

    @property
    def top_code(self) -> int:
        return (1 << self.bits) - 1


SIM = "sim"
BOARDS = {
    SIM: Scope("simulated", 12, 131_070, (-15.0, 65.0)),
    "lite": Scope("Lite", 10, 24_400, (-6.5, 56.0)),
    "pro": Scope("Pro", 10, 96_000, (-6.5, 56.0)),
    "husky": Scope("Husky", 12, 131_070, (-15.0, 65.0)),
}
SERIAL_1_0, SERIAL_1, SERIAL_2 = "simpleserial1.0", "simpleserial1", "simpleserial2"
CW305, ICE40 = "cw305", "cw312t-ice40"
FPGA_TARGETS = (CW305, ICE40)
TARGETS = (SERIAL_1_0, SERIAL_1, SERIAL_2, *FPGA_TARGETS)
RANDOM, FIXED_RANDOM, FIXED_FIXED = PLANS = ("random", "fixed-random", "fixed-fixed")
PROGRAMMERS = {
    "stm32f": "STM32FProgrammer",
    "xmega": "XMEGAProgrammer",
    "avr": "AVRProgrammer",
    "sam4s": "SAM4SProgrammer",
}
FAULTS = ("timeout", "crc", "stale", "reset", "misread", "trigger", "hang")
GCM_CORE = "gcm-core"
CORE_CIPHERS = {"aes-core": "aes128", "des-core": "des", "3des-core": "3des", GCM_CORE: "aes128"}
DEFAULT_GAIN, DEFAULT_NOISE = 25.0, 4.0

_SPELLINGS = {
    "cwlite": "lite",
    "cwpro": "pro",
    "cw1200": "pro",
    "cwhusky": "husky",
    "simpleserial1.1": SERIAL_1,
    "simpleserial2.1": SERIAL_2,
    "ice40": ICE40,
    **{core.removesuffix("-core"): core for core in CORE_CIPHERS},
}
_SIMULATED_ONLY = ("core", "parameters", "noise", "jitter", "faults")
_PHYSICAL_ONLY = ("clock", "program", "programmer", "serial_number")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `sidelock.capture`, which describes them."""

    board: str
    traces: int
    target: str | None = None
    cipher: str | None = None
    key: str | None = None
    plan: str = RANDOM
    fixed: str | None = None
    gain: float = DEFAULT_GAIN
    samples: int | None = None
    offset: int = 0
    clock: float | None = None
    program: str | None = None
    programmer: str | None = None
    serial_number: str | None = None
    retries: int = 10
    core: str | None = None
    parameters: Mapping[str, int] | None = field(default=None, hash=False)
    noise: float | None = None
    jitter: int | None = None
    faults: Mapping[str, float] | None = field(default=None, hash=False)

    @property
    def simulated(self) -> bool:
        return self.board == SIM

    @property
    def scope(self) -> Scope:
        return BOARDS[self.board]

    @property
    def identity(self) -> Json:
        """What a capture must keep the same to resume."""
        return {name: value for name, value in asdict(self).items() if name != "retries"}

    def chunk_prefix(self, seed: int) -> str:
        """A chunk is named for its capture, so that no other file can be taken for one."""
        capture = json.dumps([self.identity, seed], sort_keys=True)
        return hashlib.sha256(capture.encode()).hexdigest()[:12]

    def checked(self) -> "Settings":
        """The same settings, with proper spellings and the defaults that depend on the board."""
        if _spelling(self.board) in TARGETS:
            fix = f"Name the scope too, as in --board husky --target {_spelling(self.board)}."
            raise InputError(f"{quoted(self.board)} is a target", place="--board", fix=fix)
        named = replace(
            self,
            board=_choose("--board", self.board, BOARDS),
            plan=_choose("--plan", self.plan, PLANS),
            target=self.target and _choose("--target", self.target, TARGETS),
            programmer=self.programmer and _choose("--programmer", self.programmer, PROGRAMMERS),
            cipher=self.cipher and (built_in_name(self.cipher) or self.cipher),
        )
        named._check_numbers()
        for name in _PHYSICAL_ONLY if named.simulated else _SIMULATED_ONLY:
            if getattr(self, name) is not None:
                cause = f"has no meaning for --board {named.board}"
                raise InputError(cause, place="--" + name.replace("_", "-"), fix="Leave it out.")
        if self.fixed is not None and named.plan == RANDOM:
            fix = f"Add --plan {FIXED_RANDOM}."
            raise InputError("has no meaning for random plaintexts", place="--fixed", fix=fix)
        return named._for_simulation() if named.simulated else named._for_bench()

    def _check_numbers(self) -> None:
        check_positive(traces=self.traces)
        _check_range("--samples", self.samples, 1, self.scope.most_samples)
        _check_range("--gain", self.gain, *self.scope.gains)
        _check_range("--offset", self.offset, 0, (1 << 32) - 1)
        _check_range("--clock", self.clock, 1e6, 50e6)
        _check_range("--retries", self.retries, 0, 1000)
        _check_range("--noise", self.noise, 0, 1e6)
        _check_range("--jitter", self.jitter, 0, 10_000)

    def _for_simulation(self) -> "Settings":
        core = self.core or next(
            (name for name, cipher in CORE_CIPHERS.items() if self.cipher in (None, cipher)),
            self.cipher or "",
        )
        if Path(core).suffix.lower() != ".toml":
            if not self.core and core not in CORE_CIPHERS:
                cause = f"no shipped core computes {quoted(core)}"
                raise InputError(cause, place="--cipher", fix="Give --core your core's manifest.")
            core = _choose("--core", core, CORE_CIPHERS, ", or a manifest (.toml)")
        faults = {_choose("--faults", name, FAULTS): p for name, p in (self.faults or {}).items()}
        for chance in (*faults.values(), math.fsum(faults.values())):
            _check_range("--faults, each chance and their sum", chance, 0, 1)
        return replace(
            self,
            core=core,
            cipher=CORE_CIPHERS.get(self.cipher or core, self.cipher or core),
            target=self.target or (SERIAL_2 if faults else None),
            noise=DEFAULT_NOISE if self.noise is None else self.noise,
            faults=faults,
        )

    def _for_bench(self) -> "Settings":
        target = self.target or SERIAL_2
        if bool(self.programmer) != (bool(self.program) and target not in FPGA_TARGETS):
            cause = "is needed to program a microcontroller, and only then"
            fix = f"Give --program firmware with --programmer {', '.join(PROGRAMMERS)}."
            raise InputError(cause, place="--programmer", fix=fix)
        return replace(self, target=target, cipher=self.cipher or "aes128")


def _spelling(name: str) -> str:
    folded = name.strip().casefold()
    return _SPELLINGS.get(folded, folded)


def _choose(option: str, name: str, known: Collection[str], other: str = "") -> str:
    if (proper := _spelling(name)) not in known:
        fix = " ".join(filter(None, [nearest(name, known), f"Use {', '.join(known)}{other}."]))
        raise InputError(f"unknown name {quoted(name)}", place=option, fix=fix)
    return proper


def _check_range(option: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"must be from {least:,.10g} to {most:,.10g}, not {value}", place=option)
