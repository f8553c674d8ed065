"""Driving a core through one encryption, as its manifest says, to get a cipher's circuit."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.cnf_gen.netlist import ports
from sidelock.cnf_gen.netlist.gates import Netlist
from sidelock.cnf_gen.netlist.manifest import CoreManifest, DriveStep, Inputs, read_core
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.cnf_gen.netlist.unroll import Unroller, check_cycles
from sidelock.harness.errors import InputError, quoted

if TYPE_CHECKING:
    from sidelock.cnf_gen.netlist.outline import Outline


def load_core(path: Path) -> Circuit:
    manifest, sources = read_core(path)
    try:
        netlist = synthesise(sources, manifest.top, manifest.parameters, manifest.defines)
        return CoreDriver(manifest, netlist).encrypt()
    except InputError as error:
        raise error.at(path) from None


class CoreDriver:
    """Runs one encryption on symbols, and keeps its stimulus, which a simulation can replay.

    A shared key or plaintext gets one sharing, which stays on its ports unless a step drives them.
    """

    def __init__(
        self, manifest: CoreManifest, netlist: Netlist, outline: "Outline | None" = None
    ) -> None:
        """With an `outline` there is only the stimulus, and no circuit."""
        self._manifest, self._netlist = manifest, netlist
        self._builder = CircuitBuilder(manifest.name or manifest.top)
        self._unroller = outline or Unroller(netlist, self._builder)
        self._tables = manifest.tables
        self._masked = ports.masked_ports(manifest, netlist)
        if others := self._masked.shares.keys() - {KEY, PLAINTEXT}:
            fix = f"To run an encryption, name the secrets {KEY} and {PLAINTEXT}."
            raise InputError("is not an operand", place=f"shares.{min(others)}", fix=fix)
        self.operands = {
            KEY: self._key(self._width(KEY)),
            PLAINTEXT: self._builder.input(PLAINTEXT, self._width(PLAINTEXT)),
        }
        self.shares = {
            name: self._builder.shares(name, self.operands[name], len(words))
            for name, words in self._masked.shares.items()
            if len(words) > 1
        }
        self.random: list[Word] = []
        """What the random ports get in each cycle, from the first of reset."""
        self.held: Word = ()
        """What the held random ports get throughout."""
        if self._masked.held:
            self.held = self._builder.input("random.held", len(self._masked.held), role="random")
        self.reset: list[Mapping[str, Word]] = []
        """The ports in each cycle of the reset and the warm-up."""
        self.cycles: list[Mapping[str, Word]] = []
        """The ports in each cycle after reset, as constants and the signals above."""
        self.reads: list[tuple[int, list[Word]]] = []
        """For each part of the ciphertext, its cycle, and the netlist's words whose XOR it is."""

    def encrypt(self) -> Circuit:
        assert isinstance(self._unroller, Unroller)
        self._builder.name(CIPHERTEXT, self.run())
        return self._unroller.build()

    def run(self) -> Word:
        """The ciphertext."""
        manifest = self._manifest
        resting = {name: (FALSE,) * len(word) for name, word in self._netlist.inputs.items()}
        named = (
            *self._tables.values(),
            *manifest.shares.values(),
            manifest.random,
            manifest.held_random,
            manifest.public,
        )
        driven = {ports.split(target)[0] for targets in named for target in targets}
        if manifest.reset:
            with ports.at("reset"):
                port, _, level = ports.condition(
                    self._netlist, manifest.reset, self._netlist.inputs, "input"
                )
                if len(resting[port]) > 1:
                    raise InputError(f"{port} is not a port of one bit")
            driven.add(port)
            resting[port] = (level ^ 1,)
        if loose := [port for port in self._netlist.inputs if port not in driven]:
            fix = f"Give each a value under [inputs], as in {loose[0]} = 0."
            raise InputError(f"nothing drives {', '.join(loose)}", fix=fix)
        resting = self._assign(resting, "inputs")
        for name, words in self._masked.shares.items():
            values = self.shares.get(name, [self.operands[name]])
            resting = self._with(resting, sum(words, ()), sum(values, ()))
        resting = self._with(resting, self._masked.held, self.held)
        idle = self._without_secrets(resting) if manifest.warm_up else resting
        before = [idle | {port: (level,)}] * manifest.reset_cycles if manifest.reset else []
        for inputs in (*before, *[idle] * manifest.warm_up):
            self.reset.append(self._with_random(inputs))
            self._unroller.clock(self.reset[-1])

        ciphertext: Word = ()
        for number, step in enumerate(manifest.step, 1):
            during = self._assign(resting, f"step[{number}].inputs")
            with ports.at(f"step[{number}]"):
                self._run(step, during)
                ciphertext += tuple(bit for text in step.ciphertext for bit in self._result(text))
        if max(ciphertext, default=FALSE) <= TRUE:
            cause = "the ciphertext is constant" if ciphertext else "no step reads the ciphertext"
            raise InputError(
                cause, fix='Start the core, wait, and set ciphertext = "PORT" in a step.'
            )
        return ciphertext

    def _with(self, inputs: Mapping[str, Word], signals: Word, values: Word) -> dict[str, Word]:
        """The inputs, with these values on these signals of the netlist."""
        given = dict(zip(signals, values, strict=True))
        return {
            port: tuple(map(given.get, word, inputs[port]))
            for port, word in self._netlist.inputs.items()
        }

    def _without_secrets(self, inputs: Mapping[str, Word]) -> dict[str, Word]:
        """With 0 for the key, shared or not, and for every share."""
        key = set(self.operands[KEY])
        rest = {port: tuple(FALSE if x in key else x for x in w) for port, w in inputs.items()}
        shares = tuple(x for words in self._masked.shares.values() for w in words for x in w)
        return self._with(rest, shares, (FALSE,) * len(shares))

    def _with_random(self, inputs: Mapping[str, Word]) -> Mapping[str, Word]:
        if not (signals := self._masked.random):
            return inputs
        name = f"random.{len(self.random)}"
        self.random.append(self._builder.input(name, len(signals), role="random"))
        return self._with(inputs, signals, self.random[-1])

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
        widths = [len(word) for word in self._masked.shares.get(operand, ())]
        for place, table in self._tables.items():
            for target, value in table.items():
                name, left, _ = ports.split(value)
                if name.casefold() == operand:
                    with ports.at(place):
                        _, part = ports.select(self._netlist, target, self._netlist.inputs, "input")
                    widths.append(part.stop - part.start if left is None else left + 1)
        if not widths:
            raise InputError(
                f"no input gets the {operand}", fix=f'Add PORT = "{operand}" to [inputs].'
            )
        if operand in self._masked.shares and max(widths) > widths[0]:
            raise InputError(f"has shares narrower than the {operand}", place=f"shares.{operand}")
        return max(widths)

    def _assign(self, inputs: Mapping[str, Word], place: str) -> dict[str, Word]:
        result = dict(inputs)
        table: Inputs = self._tables[place]
        for target, text in table.items():
            with ports.at(f"{place}.{target}"):
                port, part = ports.select(self._netlist, target, self._netlist.inputs, "input")
                value = self._value(text, part.stop - part.start)
            result[port] = result[port][: part.start] + value + result[port][part.stop :]
        return result

    def _value(self, text: str, width: int) -> Word:
        if word := self.operands.get(ports.split(text)[0].casefold()):
            word = word[ports.positions(text, range(len(word))[::-1])]
            if len(word) != width:
                raise InputError(f"{quoted(text)} has {len(word)} bits, and the port {width}")
            return word
        return ports.number(text, width)

    def _cycle(self, inputs: Mapping[str, Word]) -> None:
        self.cycles.append(self._with_random(inputs))
        self._unroller.step(self.cycles[-1])

    def _run(self, step: DriveStep, inputs: Mapping[str, Word]) -> None:
        if step.until is None:
            check_cycles(len(self.cycles) + (step.cycles or 1))
            for _ in range(step.cycles or 1):
                self._cycle(inputs)
            return
        name, bit, level = ports.condition(self._netlist, step.until, self._netlist.wires, "wire")
        for _ in range(limit := step.cycles or ports.MAX_WAIT):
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
        """Of a wire, or of shares as in `out0 ^ out1`."""
        wires, shares, values = self._netlist.wires, [], []
        for share in [text] if text in wires else text.split("^"):
            name, part = ports.select(self._netlist, share, wires, "wire")
            shares.append(wires[name][part])
            values.append(self._defined(name, shares[-1]))
        ports.check_sharing(shares, "ciphertext")
        self.reads.append((len(self.cycles) - 1, shares))
        return self._builder.xor(*values)

    def _defined(self, name: str, signals: Word) -> Word:
        if min(word := self._unroller.read(signals)) < 0:
            raise InputError(
                f"{name} is undefined in cycle {self._unroller.cycle - 1}",
                fix="It depends on an undriven wire, or a register that was not reset or written.",
            )
        return word
