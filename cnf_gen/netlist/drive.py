"""Driving a core through one encryption, as its manifest says, to get a cipher's circuit."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.manifest import CoreManifest, DriveStep, Inputs, read_core
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.cnf_gen.netlist.unroll import Unroller
from sidelock.harness.errors import InputError, nearest, quoted

_SELECTION = re.compile(r"(.+)\[\s*(\d{1,6})\s*(?::\s*(\d{1,6})\s*)?\]")
_MAX_WAIT = 1000  # cycles; the default of a step with `until`


def load_core(path: Path) -> Circuit:
    manifest, sources = read_core(path)
    try:
        netlist = synthesise(sources, manifest.top, manifest.parameters, manifest.defines)
        return CoreDriver(manifest, netlist).encrypt()
    except InputError as error:
        raise error.at(path) from None


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(place=place) from None


def _split(text: str) -> tuple[str, int | None, int | None]:
    """The name and the two ends of a selection such as `data[31:0]`."""
    if not (selection := _SELECTION.fullmatch(text.strip())):
        return text.strip(), None, None
    return selection[1].rstrip(), int(selection[2]), int(selection[3] or selection[2])


def _positions(text: str, numbering: range) -> slice:
    _, left, right = _split(text)
    if left is None or right is None:
        return slice(0, len(numbering))
    if left not in numbering or right not in numbering[numbering.index(left) :]:
        raise InputError(f"{quoted(text)} is not a part of [{numbering[0]}:{numbering[-1]}]")
    return slice(numbering.index(left), numbering.index(right) + 1)


class CoreDriver:
    """Runs one encryption on symbols, and keeps its stimulus, which a simulation can replay."""

    def __init__(self, manifest: CoreManifest, netlist: Netlist) -> None:
        self._manifest, self._netlist = manifest, netlist
        self._builder = CircuitBuilder(manifest.name or manifest.top)
        self._unroller = Unroller(netlist, self._builder)
        self._tables = {"inputs": manifest.inputs} | {
            f"step[{number}].inputs": step.inputs for number, step in enumerate(manifest.step, 1)
        }
        self.operands = {
            KEY: self._key(self._width(KEY)),
            PLAINTEXT: self._builder.input(PLAINTEXT, self._width(PLAINTEXT)),
        }
        self.reset: list[Mapping[str, Word]] = []
        self.cycles: list[Mapping[str, Word]] = []
        """The ports in each cycle after reset, as constants and signals of the `operands`."""
        self.reads: dict[int, Word] = {}
        """By cycle, the signals of the netlist that are the next bits of the ciphertext."""

    def encrypt(self) -> Circuit:
        manifest = self._manifest
        resting = {name: (FALSE,) * len(word) for name, word in self._netlist.inputs.items()}
        driven = {_split(target)[0] for table in self._tables.values() for target in table}
        if manifest.reset:
            with _at("reset"):
                port, _, level = self._condition(manifest.reset, self._netlist.inputs, "input")
                if len(resting[port]) > 1:
                    raise InputError(f"{port} is not a port of one bit")
            driven.add(port)
            resting[port] = (level ^ 1,)
        if loose := [port for port in self._netlist.inputs if port not in driven]:
            fix = f"Give each a value under [inputs], as in {loose[0]} = 0."
            raise InputError(f"nothing drives {', '.join(loose)}", fix=fix)
        resting = self._assign(resting, "inputs")
        if manifest.reset:
            self.reset = [resting | {port: (level,)}] * manifest.reset_cycles
        for ports in self.reset:
            self._unroller.clock(ports)

        ciphertext: Word = ()
        for number, step in enumerate(manifest.step, 1):
            inputs = self._assign(resting, f"step[{number}].inputs")
            with _at(f"step[{number}]"):
                self._run(step, inputs)
                ciphertext += tuple(bit for text in step.ciphertext for bit in self._result(text))
        if max(ciphertext, default=FALSE) <= TRUE:
            cause = "the ciphertext is constant" if ciphertext else "no step reads the ciphertext"
            raise InputError(
                cause, fix='Start the core, wait, and set ciphertext = "PORT" in a step.'
            )
        self._builder.name(CIPHERTEXT, ciphertext)
        return self._unroller.build()

    def _key(self, width: int) -> Word:
        parity = self._manifest.key_parity
        if parity and width % 8:
            raise InputError(f"a key of {width} bits is not whole bytes", place="key_parity")
        key = list(self._builder.input(KEY, width, parity=parity))
        for last in range(7, width, 8) if parity else ():
            key[last] = self._builder.xor(*((bit,) for bit in key[last - 7 : last]))[0] ^ 1
        return tuple(key)

    def _width(self, operand: str) -> int:
        """As many bits as the manifest uses, whole on a port or in parts."""
        widths = []
        for place, table in self._tables.items():
            for target, value in table.items():
                name, left, _ = _split(value)
                if name.casefold() == operand:
                    with _at(place):
                        _, part = self._select(target, self._netlist.inputs, "input")
                    widths.append(part.stop - part.start if left is None else left + 1)
        if not widths:
            raise InputError(
                f"no input gets the {operand}", fix=f'Add PORT = "{operand}" to [inputs].'
            )
        return max(widths)

    def _select(self, text: str, among: Mapping[str, Word], kind: str) -> tuple[str, slice]:
        if text in among:  # a word of a memory has brackets in its name
            return text, slice(0, len(among[text]))
        name = _split(text)[0]
        if name == self._netlist.clock:
            raise InputError(f"{name} is the clock", fix="Leave it out: it ticks once a cycle.")
        if name not in among:
            cause = f"{self._netlist.top} has no {kind} {quoted(name)}"
            raise InputError(cause, fix=nearest(name, among))
        return name, _positions(text, self._netlist.numbering[name])

    def _condition(self, text: str, among: Mapping[str, Word], kind: str) -> tuple[str, Word, int]:
        """The wire and the bit of `ready` or `!status[0]`, and the value that makes that true."""
        plain = re.sub("^[!~]", "", text.strip()).strip()
        name, part = self._select(plain, among, kind)
        if len(bit := among[name][part]) != 1:
            raise InputError(f"{quoted(plain)} has {len(bit)} bits, where one is needed")
        return name, bit, TRUE if plain == text.strip() else FALSE

    def _assign(self, inputs: Mapping[str, Word], place: str) -> dict[str, Word]:
        result = dict(inputs)
        table: Inputs = self._tables[place]
        for target, text in table.items():
            with _at(f"{place}.{target}"):
                port, part = self._select(target, self._netlist.inputs, "input")
                value = self._value(text, part.stop - part.start)
            result[port] = result[port][: part.start] + value + result[port][part.stop :]
        return result

    def _value(self, text: str, width: int) -> Word:
        if word := self.operands.get(_split(text)[0].casefold()):
            word = word[_positions(text, range(len(word))[::-1])]
            if len(word) != width:
                raise InputError(f"{quoted(text)} has {len(word)} bits, and the port {width}")
            return word
        try:
            number = int(text, 0)
        except ValueError:
            fix = 'Use a number, "key" or "plaintext", or a part such as "key[127:96]".'
            raise InputError(f"{quoted(text)} is not a value", fix=fix) from None
        if not 0 <= number < 1 << width:
            raise InputError(f"{quoted(text)} does not fit {width} bits")
        return self._builder.constant(number, width)

    def _cycle(self, inputs: Mapping[str, Word]) -> None:
        self._unroller.step(inputs)
        self.cycles.append(inputs)

    def _run(self, step: DriveStep, inputs: Mapping[str, Word]) -> None:
        if step.until is None:
            for _ in range(step.cycles or 1):
                self._cycle(inputs)
            return
        name, bit, level = self._condition(step.until, self._netlist.wires, "wire")
        for _ in range(limit := step.cycles or _MAX_WAIT):
            self._cycle(inputs)
            (value,) = self._defined(name, bit)
            if value > TRUE:
                cause = (
                    f"in cycle {self._unroller.cycle - 1}, {name} depends on the key or plaintext"
                )
                raise InputError(cause, fix="Wait a fixed number of `cycles` in place of `until`.")
            if value == level:
                return
        cause = f"{step.until} is still false after {limit} cycles"
        raise InputError(
            cause, fix="Check the reset and the earlier steps, or allow more `cycles`."
        )

    def _result(self, text: str) -> Word:
        name, part = self._select(text, self._netlist.wires, "wire")
        signals, cycle = self._netlist.wires[name][part], len(self.cycles) - 1
        self.reads[cycle] = self.reads.get(cycle, ()) + signals
        return self._defined(name, signals)

    def _defined(self, name: str, signals: Word) -> Word:
        if min(word := self._unroller.read(signals)) < 0:
            raise InputError(
                f"{name} is undefined in cycle {self._unroller.cycle - 1}",
                fix="It depends on an undriven wire, or a register that was not reset or written.",
            )
        return word
