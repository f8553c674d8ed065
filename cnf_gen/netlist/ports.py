"""What a manifest's names for ports, wires and bits of them mean in a netlist."""

import re
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.manifest import CoreManifest
from sidelock.harness.errors import InputError, nearest, quoted

_SELECTION = re.compile(r"(.+)\[\s*(\d{1,6})\s*(?::\s*(\d{1,6})\s*)?\]")

MAX_WAIT = 1000  # cycles; the default of a step with `until`


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(place=place) from None


def split(text: str) -> tuple[str, int | None, int | None]:
    """The name and the two ends of a selection such as `data[31:0]`."""
    if not (selection := _SELECTION.fullmatch(text.strip())):
        return text.strip(), None, None
    return selection[1].rstrip(), int(selection[2]), int(selection[3] or selection[2])


def positions(text: str, numbering: range) -> slice:
    _, left, right = split(text)
    if left is None or right is None:
        return slice(0, len(numbering))
    if left not in numbering or right not in numbering[numbering.index(left) :]:
        raise InputError(f"{quoted(text)} is not a part of [{numbering[0]}:{numbering[-1]}]")
    return slice(numbering.index(left), numbering.index(right) + 1)


def select(netlist: Netlist, text: str, among: Mapping[str, Word], kind: str) -> tuple[str, slice]:
    if text in among:  # a word of a memory has brackets in its name
        return text, slice(0, len(among[text]))
    name = split(text)[0]
    if name == netlist.clock:
        raise InputError(f"{name} is the clock", fix="Leave it out: it ticks once a cycle.")
    if name not in among:
        raise InputError(f"{netlist.top} has no {kind} {quoted(name)}", fix=nearest(name, among))
    return name, positions(text, netlist.numbering[name])


def bits(netlist: Netlist, text: str, among: Mapping[str, Word], kind: str) -> Word:
    name, part = select(netlist, text, among, kind)
    return among[name][part]


def condition(
    netlist: Netlist, text: str, among: Mapping[str, Word], kind: str
) -> tuple[str, Word, int]:
    """The wire and the bit of `ready` or `!status[0]`, and the value that makes that true."""
    plain = re.sub("^[!~]", "", text.strip()).strip()
    name, part = select(netlist, plain, among, kind)
    if len(bit := among[name][part]) != 1:
        raise InputError(f"{quoted(plain)} has {len(bit)} bits, where one is needed")
    return name, bit, TRUE if plain == text.strip() else FALSE


def number(text: str, width: int) -> Word:
    try:
        value = int(text, 0)
    except ValueError:
        fix = 'Use a number, "key" or "plaintext", or a part such as "key[127:96]".'
        raise InputError(f"{quoted(text)} is not a value", fix=fix) from None
    if not 0 <= value < 1 << width:
        raise InputError(f"{quoted(text)} does not fit {width} bits")
    return tuple(value >> shift & 1 for shift in reversed(range(width)))


class MaskedPorts(NamedTuple):
    """Signals of the netlist's inputs. None is in two places."""

    shares: dict[str, list[Word]]
    """For each secret, its shares."""
    random: Word
    held: Word
    """Random too, but drawn once for a run of the steps."""
    public: Word


def masked_ports(manifest: CoreManifest, netlist: Netlist) -> MaskedPorts:
    claims: dict[int, str] = {}

    def claim(text: str, place: str) -> Word:
        with at(place):
            word = bits(netlist, text, netlist.inputs, "input")
            if other := next((claims[bit] for bit in word if bit in claims), None):
                fix = "Give each bit of a port one role."
                raise InputError(f"{quoted(text)} overlaps {other}", fix=fix)
        claims.update(dict.fromkeys(word, f"{quoted(text)} of {place}"))
        return word

    shares = {}
    for secret, texts in manifest.shares.items():
        shares[secret] = [claim(text, f"shares.{secret}") for text in texts]
        check_sharing(shares[secret], f"shares.{secret}")
    random = tuple(bit for text in manifest.random for bit in claim(text, "random"))
    held = tuple(bit for text in manifest.held_random for bit in claim(text, "held_random"))
    if held and not manifest.step:
        fix = "Add a [[step]] with the `cycles` for which the masks and the shares are held."
        raise InputError("needs steps to be held for", place="held_random", fix=fix)
    public = tuple(bit for text in manifest.public for bit in claim(text, "public"))

    def refuse_tying(word: Word, among: Container[int]) -> None:
        if tied := [claims[bit] for bit in word if bit in among]:
            raise InputError(f"ties off {tied[0]}", fix="Leave one of them out.")

    if manifest.reset:
        with at("reset"):
            refuse_tying(condition(netlist, manifest.reset, netlist.inputs, "input")[1], claims)
    # A step may take the shares off their ports, but masks never stop.
    masks = {*random, *held}
    for place, table in manifest.tables.items():
        for target in table:
            with at(f"{place}.{target}"):
                word = bits(netlist, target, netlist.inputs, "input")
                refuse_tying(word, claims if place == "inputs" else masks)
    return MaskedPorts(shares, random, held, public)


def check_sharing(shares: list[Word], place: str) -> None:
    if not shares:
        raise InputError("has no shares", place=place)
    if len(widths := sorted(set(map(len, shares)))) > 1:
        raise InputError(f"has shares of {widths[0]} and of {widths[-1]} bits", place=place)
