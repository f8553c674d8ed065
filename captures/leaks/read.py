"""From a leak file to Evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sidelock.captures.leaks.csv_format import parse_csv
from sidelock.captures.leaks.document import MAX_OBSERVATIONS, LeakHeader, LeakRow
from sidelock.captures.leaks.json_format import parse_json
from sidelock.captures.leaks.modes import check_chainable, mode_name, unchain
from sidelock.captures.leaks.values import hex_text, parse_value
from sidelock.captures.tables import REMARKS
from sidelock.cnf_gen.ciphers import built_in_name, load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.cnf_gen.evidence import Evidence, Likelihood, Observation, Value
from sidelock.cnf_gen.evidence.hexadecimal import parse_hex
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files.text import read_text


@dataclass(frozen=True)
class Leaks:
    evidence: Evidence
    mode: str
    simulated: bool
    cipher: str
    """As load_cipher takes it."""


def read_leaks(
    path: Path, cipher: str | None = None, mode: str | None = None, iv: str | None = None
) -> Leaks:
    """The arguments supply what a CSV file cannot say. They may not contradict a JSON file."""
    try:
        return _read(path, cipher, mode, iv)
    except InputError as error:
        raise error.at(path) from None


def _read(path: Path, cipher: str | None, mode: str | None, iv: str | None) -> Leaks:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError("is a spreadsheet's own format", fix="Save it as CSV or JSON.")
    reader = _read_arrays if path.suffix.lower() == ".npz" else _read_rows
    settings, cipher, evidence = reader(path, cipher, mode_name(mode or "ecb") != "ecb")
    width = len(evidence.circuit.wires[PLAINTEXT])
    modes = {mode_name(m) for m in (settings.mode, mode) if m is not None} or {"ecb"}
    try:
        ivs = {parse_hex(hex_text(v), width) for v in (settings.iv, iv) if v is not None}
    except InputError as error:
        raise error.at(place="iv") from None
    if len(modes) > 1 or len(ivs) > 1:
        raise InputError("its mode or iv differs from the option's", fix="Leave the option out.")
    if ((mode := modes.pop()) == "ecb") == bool(ivs):
        cause = "an iv needs a mode" if ivs else f"mode {mode} needs an iv, with ? where unknown"
        raise InputError(cause, fix="Give both in the file, or as `mode` and `iv`.")
    if ivs:
        check_chainable(evidence.circuit)
        evidence = Evidence(evidence.circuit, unchain(evidence.observations, mode, min(ivs), width))
    return Leaks(evidence, mode, settings.simulated, cipher)


def _read_arrays(
    path: Path, cipher: str | None, as_message: bool
) -> tuple[LeakHeader, str, Evidence]:
    from sidelock.captures.leaks.npz_format import read_evidence, read_settings

    settings = read_settings(path)
    cipher = _cipher(path, settings.cipher, cipher)
    return settings, cipher, read_evidence(path, load_cipher(cipher), as_message)


def _read_rows(
    path: Path, cipher: str | None, as_message: bool
) -> tuple[LeakHeader, str, Evidence]:
    text = read_text(path)
    if not text.strip():
        raise InputError("the file is empty")
    rows: Iterable[LeakRow]
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        settings, rows = parse_json(text)
        cipher = _cipher(path, settings.cipher, cipher)
    else:
        settings, cipher = LeakHeader(), _cipher(path, None, cipher)
        rows = parse_csv(text, load_cipher(cipher), as_message)
    circuit = load_cipher(cipher)
    return settings, cipher, Evidence(circuit, _observations(circuit, rows))


def _cipher(path: Path, named: object, option: str | None) -> str:
    if named is not None and not isinstance(named, str):
        raise InputError("is not a name", place="cipher")
    if option is not None:
        if named and built_in_name(option) and built_in_name(named) != built_in_name(option):
            cause = f"the file is for {quoted(named)}, but `cipher` says {option}"
            raise InputError(cause, fix="Leave `cipher` out.")
        return option
    if not named:
        raise InputError("does not name its cipher", fix="Give `cipher`, such as `cipher` des.")
    suffix = Path(named).suffix.lower()
    if suffix == ".py":
        # Evidence comes from elsewhere, and must not choose what code runs here.
        cause = f"its cipher is the program {quoted(named)}, which only you can choose to run"
        raise InputError(cause, fix="Give that file's path as `cipher`.")
    return str(path.parent / named) if suffix == ".toml" else named.strip()


def _observations(circuit: Circuit, rows: Iterable[LeakRow]) -> list[Observation]:
    wires: dict[str, tuple[str, int, int]] = {}
    observations = []
    for number, row in enumerate(rows, 1):
        if number > MAX_OBSERVATIONS:
            raise InputError(f"has more than the limit of {MAX_OBSERVATIONS:,} observations")
        values: dict[str, Value | Likelihood | None] = {}
        for written, raw in row.fields:
            try:
                if written not in wires:
                    if written.lower() in REMARKS and not circuit.has_wire(written):
                        continue
                    wires[written] = _describe(circuit, written)
                name, width, ignored = wires[written]
                if name in values:
                    raise InputError("is given twice", fix="Keep one, or use one_of.")
                values[name] = None if raw in (None, "") else parse_value(raw, width, ignored)
            except InputError as error:
                line = f" (line {row.line})" if row.line else ""
                place = f"observation {number}{line}, field {quoted(written)}"
                raise error.at(place=place) from None
        known = {name: value for name, value in values.items() if value and value.mask}
        exact = {name: value for name, value in known.items() if isinstance(value, Value)}
        inexact = {name: value for name, value in known.items() if isinstance(value, Likelihood)}
        observations.append(Observation(number, exact, inexact=inexact))
    if not any(observation.wires or observation.inexact for observation in observations):
        raise InputError("holds no observation with a value")
    return observations


def _describe(circuit: Circuit, written: str) -> tuple[str, int, int]:
    """A wire's proper name, its width, and the mask of its parity bits."""
    name, word = circuit.find(written)
    return name, len(word), (1 << len(word)) - 1 ^ circuit.significant_bits(name)
