"""The task behind `leak`: simulate observations, and save them without their key."""

import csv
import io
import json
import os
import random
from pathlib import Path

from sidelock.captures.leaks.document import MAX_OBSERVATIONS
from sidelock.captures.leaks.json_format import FORMAT_VERSION
from sidelock.captures.leaks.modes import mode_name
from sidelock.captures.leaks.simulated import random_key, simulate_message
from sidelock.captures.leaks.values import MAX_OPTIONS, format_options, parse_exact
from sidelock.cnf_gen.ciphers import built_in_name, cipher_files, load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit, to_hex
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files import MAX_TEXT_BYTES, write_atomic
from sidelock.harness.jobs import Json


def _option(name: str, text: str | None, width: int, default: int) -> int:
    try:
        return default if text is None else parse_exact(text, width)
    except InputError as error:
        raise error.at(place=name) from None


def _check_size(circuit: Circuit, wires: list[str], observations: int, decoys: int) -> None:
    if not 0 <= decoys < MAX_OPTIONS:
        raise InputError(f"must be from 0 to {MAX_OPTIONS - 1:,}", place="--decoys")
    row = sum(
        len(name) + 20 + (len(circuit.wire(name)) // 4 + 5) * (1 + decoys * (name in wires))
        for name in (PLAINTEXT, CIPHERTEXT, *wires)
    )
    if observations > (most := min(MAX_OBSERVATIONS, MAX_TEXT_BYTES // row)):
        raise InputError(f"a leak file holds at most {most:,} of these", place="--observations")


def write_leaks(
    cipher: str,
    wires: list[str],
    observations: int,
    output: str,
    key: str | None,
    mode: str,
    iv: str | None,
    decoys: int,
    without: list[str],
    seed: int,
) -> Json:
    circuit, path, rng = load_cipher(cipher), Path(output), random.Random(seed)
    if path.suffix.lower() not in (".json", ".csv"):
        raise InputError("is neither .json nor .csv", file=path, fix="Give -o such a name.")
    wires = list(dict.fromkeys(circuit.find(name)[0] for name in wires))
    hidden = {name.lower() for name in without}
    if stray := hidden - {PLAINTEXT, CIPHERTEXT}:
        cause = f"{quoted(stray.pop())} is neither plaintext nor ciphertext"
        raise InputError(cause, place="--without")
    _check_size(circuit, wires, observations, decoys)
    mode, width = mode_name(mode), len(circuit.wires[PLAINTEXT])
    if mode == "ecb" and iv is not None:
        raise InputError("an iv needs a mode", place="--iv", fix="Give --mode too.")
    if mode != "ecb" and any(
        name.startswith((f"{PLAINTEXT}[", f"{CIPHERTEXT}[")) for name in wires
    ):
        raise InputError("a message's texts are whole blocks", place="--wires")
    secret = _option("--key", key, len(circuit.wires[KEY]), random_key(circuit, rng))
    start = _option("--iv", iv, width, rng.getrandbits(width))
    blocks = simulate_message(
        circuit, secret, wires, observations, rng, mode=mode, iv=start, decoys=decoys
    )
    widths = {name: len(circuit.wire(name)) for name in blocks[0].wires if name not in hidden}
    if not widths:
        raise InputError("leaves nothing to write", place="--without")
    rows = [{n: format_options(block.wires[n], w) for n, w in widths.items()} for block in blocks]
    chaining = {} if mode == "ecb" else {"mode": mode, "iv": to_hex(start, width)}
    if path.suffix.lower() == ".csv":
        write_atomic(path, _as_csv(rows))
    else:
        name = os.path.relpath(cipher, path.parent) if cipher_files(cipher) else cipher
        header = {"format_version": FORMAT_VERSION, "cipher": built_in_name(cipher) or name}
        write_atomic(path, _as_json(header | chaining | {"simulated": True}, rows))
    return {"cipher": circuit.name, "wires": wires, "key": circuit.format_key(secret), **chaining}


def _as_csv(rows: list[dict[str, list[str]]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    # A spreadsheet would run a name such as =x as a formula; the reader drops the space.
    writer.writerow(f" {name}" if name.startswith(tuple("=+-@")) else name for name in rows[0])
    writer.writerows(map("|".join, row.values()) for row in rows)
    return text.getvalue()


def _as_json(header: Json, rows: list[dict[str, list[str]]]) -> str:
    lines = (
        json.dumps({name: ws[0] if len(ws) == 1 else {"one_of": ws} for name, ws in row.items()})
        for row in rows
    )
    return json.dumps(header)[:-1] + ',\n "observations": [\n  ' + ",\n  ".join(lines) + "\n ]}\n"
