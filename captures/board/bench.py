"""Setting up a ChipWhisperer scope and its target. The scope takes four samples a clock cycle."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import chipwhisperer as cw
import usb1

from sidelock.captures.board.link import Link, complaints
from sidelock.captures.board.plan import CapturePlan
from sidelock.captures.board.settings import CW305, ICE40, PROGRAMMERS, SERIAL_2, Settings
from sidelock.harness.errors import InputError

_SCOPE_CLOCK, _CW305_CLOCK = 7.37e6, 10e6
_CLOCK_TOLERANCE = 0.02  # about what a serial port bears
_CORE_PLL = 1
_PLL1_TO_SCOPE = 0b01001  # REG_CLKSETTINGS, overriding the DIP switches
_LOCK_TRIES, _LOCK_SECONDS = 5, 0.5  # a clock that has just changed may need several resets

_FIXES = {
    "libusb": "Install libusb 1.0: apt install libusb-1.0-0, or brew install libusb.",
    "Multiple": "Choose one with `serial_number`.",
    "serial number": "Check `serial_number`.",
    "Could not find": "Check the USB cable and `board`; `board` sim needs no hardware.",
}
_ACCESS = "Close other programs that use it, and on Linux install NewAE's udev rules."


@contextmanager
def _connecting(what: str) -> Iterator[None]:
    complaints()
    try:
        yield
    # ChipWhisperer raises Warning when it cannot tell which device is meant.
    except (OSError, Warning, usb1.USBError) as error:
        said = re.split(r"\. (?:Try|Is) ", " ".join(str(error).split()))[0].rstrip(".")
        fix = next((fix for words, fix in _FIXES.items() if words in said), _ACCESS)
        raise InputError(f"cannot connect to {what} ({said})", fix=fix) from None


def open_bench(settings: Settings, plan: CapturePlan) -> Link:
    with _connecting(f"a ChipWhisperer {settings.scope.model}"):
        scope: Any = cw.scope(name=settings.scope.model, sn=settings.serial_number)
        scope.default_setup(verbose=False)
        scope.gain.db = settings.gain
        scope.adc.offset = settings.offset
        if settings.samples:
            scope.adc.samples = settings.samples
        if settings.programmer:
            _program_microcontroller(scope, settings)
        if settings.target == CW305:
            scope.io.hs2 = "disabled"
        else:
            _drive_target_clock(scope, settings.clock or _SCOPE_CLOCK)
    target = open_target(scope, settings)
    if settings.target == CW305:
        with _connecting("the CW305's clock"):
            _follow_target_clock(scope, settings)
    return Link(scope, target, settings, plan)


def open_target(scope: Any, settings: Settings) -> Any:
    """An FPGA keeps its design unless `program` gives another."""
    with _connecting(f"the {settings.target} target"):
        if settings.target == CW305:
            return _open_cw305(scope, settings)
        target: Any
        if settings.target == ICE40:
            loading = {"bsfile": settings.program, "program": bool(settings.program)}
            target = cw.target(scope, cw.targets.CW305, platform="ss2_ice40", **loading)
            port = target.ss2
        else:
            kind = (
                cw.targets.SimpleSerial2 if settings.target == SERIAL_2 else cw.targets.SimpleSerial
            )
            target = port = cw.target(scope, kind)
        if settings.clock:
            # The target divides its clock by a fixed number to time its serial port.
            port.baud = round(port.baud * settings.clock / _SCOPE_CLOCK)
        return target


def _open_cw305(scope: Any, settings: Settings) -> Any:
    loading = {"bsfile": settings.program, "force": bool(settings.program)}
    target: Any = cw.target(scope, cw.targets.CW305, **loading)
    if not target.is_programmed():
        fix = "Give `program` a bitstream that was built for this size of Artix-7."
        raise InputError("the CW305's FPGA is not configured", file=settings.program, fix=fix)
    target.pll.pll_enable_set(True)
    for output in range(3):
        target.pll.pll_outenable_set(output == _CORE_PLL, output)
    target.pll.pll_outfreq_set(settings.clock or _CW305_CLOCK, _CORE_PLL)
    target.fpga_write(target.REG_CLKSETTINGS, [_PLL1_TO_SCOPE])
    target.toggle_user_led = False  # it costs a millisecond an encryption
    return target


def _drive_target_clock(scope: Any, hertz: float) -> None:
    scope.clock.clkgen_freq = hertz
    _lock(scope, "Try another `clock`.")
    # A Husky only logs a frequency that it cannot make.
    if not math.isclose(made := scope.clock.clkgen_freq, hertz, rel_tol=_CLOCK_TOLERANCE):
        cause = f"the scope makes {made:,.0f} Hz in place of {hertz:,.0f}"
        raise InputError(cause, place="`clock`", fix="Try another frequency.")


def _follow_target_clock(scope: Any, settings: Settings) -> None:
    if settings.board == "husky":
        scope.clock.clkgen_freq = settings.clock or _CW305_CLOCK
        scope.clock.clkgen_src = "extclk"
        scope.clock.adc_mul = 4
    else:
        scope.clock.adc_src = "extclk_x4"
    _lock(scope, "Check the 20-pin cable, and that the design sends its clock out on HS1.")


def _lock(scope: Any, fix: str) -> None:
    """An unlocked converter would go on sampling, at the wrong times."""
    for _ in range(_LOCK_TRIES):
        scope.clock.reset_adc()
        time.sleep(_LOCK_SECONDS)
        if scope.clock.adc_locked:
            return
    raise InputError("the scope's sampling clock does not lock", place="`clock`", fix=fix)


def _program_microcontroller(scope: Any, settings: Settings) -> None:
    programmer = getattr(cw.programmers, PROGRAMMERS[settings.programmer or ""])
    try:
        cw.program_target(scope, programmer, settings.program or "")
    except Exception as error:  # each programmer raises kinds of its own
        fix = "Check `programmer`, the target's power, and that the file is built for this chip."
        cause = f"could not be programmed ({error})"
        raise InputError(cause, file=settings.program, fix=fix) from None
