"""Which ciphers can be audited: any whose key and block are whole bytes, and that can be undone."""

from sidelock.captures.firmware.calls import BUFFERS
from sidelock.cnf_gen.ciphers import built_in_name, load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.harness.errors import InputError


def audited_cipher(cipher: str, *, is_emulated: bool) -> str:
    """A built-in cipher's proper name, or the user's file if it is fit for an audit."""
    if name := built_in_name(cipher):
        return name
    try:
        circuit = load_cipher(cipher)
    except InputError as error:
        raise (error if error.file else error.at(place="`cipher`")) from None
    if cause := _misfit(circuit) or (is_emulated and _misfit_for_calls(circuit)):
        raise InputError(f"cannot be audited, as {cause}", file=cipher)
    return cipher


def _misfit(circuit: Circuit) -> str | None:
    if not circuit.takes_only_plaintext:
        return "it has inputs besides the key and the plaintext"
    if len(circuit.wires[PLAINTEXT]) != len(circuit.wires[CIPHERTEXT]):
        return "its plaintext and ciphertext differ in width"
    return None


def _misfit_for_calls(circuit: Circuit) -> str | None:
    for wire, size in ((KEY, BUFFERS["key"]), (PLAINTEXT, BUFFERS["in"])):
        if (bits := len(circuit.wires[wire])) % 8 or bits > 8 * size:
            return f"its {wire} has {bits} bits, and a call takes up to {size} whole bytes"
    # Only runs that share a ciphertext under two keys can show that a value is public.
    given = [*circuit.key_variables, *(literal >> 1 for literal in circuit.wires[CIPHERTEXT])]
    if not all(Deduction(graph_of(circuit)).given(given).known):
        return (
            "its wires do not all follow from the key and the ciphertext, step by step. "
            "Write each S-box as a table, not as gates"
        )
    return None
