"""The simulated board, plugged in beneath ChipWhisperer's own target classes."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from chipwhisperer.hardware.naeusb.naeusb import NAEUSB
from chipwhisperer.hardware.naeusb.serial import USART
from numpy.typing import NDArray

from sidelock.captures.board.bench import open_target
from sidelock.captures.board.link import Link
from sidelock.captures.board.plan import CapturePlan
from sidelock.captures.board.settings import ICE40, SERIAL_1, SERIAL_2, Settings
from sidelock.captures.board.simulated import firmware
from sidelock.captures.board.simulated.chip import TargetChip
from sidelock.captures.board.simulated.probe import Probe
from sidelock.captures.board.simulated.usb import HUSKY_ID, Cw305Device, ScopeDevice, plugged_in
from sidelock.harness.errors import InputError

_LONGEST_TEXT = 64  # bytes; as much as SimpleSerial 1 carries in a command


class _Pins:
    def __init__(self, chip: TargetChip) -> None:
        self._chip = chip

    def _drive_reset(self, level: str) -> None:
        if level == "low":
            self._chip.reset()

    nrst = property(fset=_drive_reset)


class SimulatedScope:
    """What targets and a Link ask of a scope. Make it while a ScopeDevice is plugged in."""

    def __init__(self, chip: TargetChip, samples: int) -> None:
        self._chip = chip
        self._usb: Any = NAEUSB()
        self._usb.con(idProduct=[HUSKY_ID])
        self._usart = USART(self._usb)
        self._trace = np.zeros(samples, np.int16)
        self.adc, self.io = SimpleNamespace(samples=samples), _Pins(chip)
        self.clock = SimpleNamespace(adc_locked=True)

    def arm(self) -> None:
        self._chip.trace = None

    def capture(self, poll_done: bool = False) -> bool:
        """Whether it timed out."""
        if self._chip.trace is None:
            return True
        self._trace = self._chip.trace
        return False

    def get_last_trace(self, as_int: bool = True) -> NDArray[np.int16]:
        return self._trace

    def _get_usart(self) -> Any:
        return self._usart

    def _getNAEUSB(self) -> Any:  # noqa: N802
        return self._usb


def _serial_firmware(chip: TargetChip, target: str | None) -> firmware.Serial:
    if target == SERIAL_2:
        return firmware.simpleserial2(chip)
    if target == ICE40:
        return firmware.register_bridge(chip)
    return firmware.simpleserial1(chip, acknowledges=target == SERIAL_1)


def open_simulated(
    settings: Settings, plan: CapturePlan, probe: Probe, rng: np.random.Generator
) -> Link:
    if max(probe.core.widths) > 8 * _LONGEST_TEXT:
        cause = f"carries keys and texts of at most {_LONGEST_TEXT} bytes"
        raise InputError(cause, place="`target`", fix="Leave it out.")
    chip = TargetChip(probe, settings.faults or {}, rng)
    cw305 = Cw305Device(firmware.ChipRegisters(chip, chip.on_the_wire))
    with plugged_in(ScopeDevice(_serial_firmware(chip, settings.target)), cw305):
        scope = SimulatedScope(chip, probe.samples)
        return Link(scope, open_target(scope, settings), settings, plan)
