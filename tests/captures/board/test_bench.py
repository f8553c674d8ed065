"""Setting up a real bench. No test here can reach a device: libusb is always replaced."""

import time
from unittest import mock

import pytest

from sidelock.captures.board.plan import CapturePlan
from sidelock.captures.board.settings import PROGRAMMERS, Settings
from sidelock.captures.board.simulated.firmware import Registers
from sidelock.harness.errors import InputError

cw = pytest.importorskip("chipwhisperer", reason="the board extra is not installed")

import usb1  # noqa: E402
from chipwhisperer.capture.scopes import _OpenADCInterface as settings_of  # noqa: E402
from chipwhisperer.capture.scopes.cwhardware import ChipWhispererExtra as extra  # noqa: E402, N813
from chipwhisperer.capture.scopes.cwhardware.ChipWhispererHuskyClock import (  # noqa: E402
    ChipWhispererHuskyClock,
)

from sidelock.captures.board.bench import open_bench  # noqa: E402
from sidelock.captures.board.simulated import board, usb  # noqa: E402


def connect(name="lite", **chosen):
    settings = Settings(board=name, traces=1, **chosen).checked()
    return open_bench(settings, CapturePlan(settings, 0))


@pytest.fixture
def scope(request, monkeypatch):
    """A scope that accepts only the settings that ChipWhisperer's own classes have."""
    husky = getattr(request, "param", "lite") == "husky"
    parts = {
        "gain": settings_of.GainSettings,
        "adc": settings_of.TriggerSettings,
        "clock": ChipWhispererHuskyClock if husky else settings_of.ClockSettings,
        "io": extra.GPIOSettings,
    }
    scope = mock.create_autospec(cw.scopes.OpenADC, instance=True)
    for name, kind in parts.items():
        setattr(scope, name, mock.create_autospec(kind, spec_set=True, instance=True))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(cw, "scope", mock.create_autospec(cw.scope, return_value=scope))
    monkeypatch.setattr(cw, "program_target", mock.create_autospec(cw.program_target))
    scope.registers = mock.create_autospec(Registers, instance=True)
    with usb.plugged_in(usb.ScopeDevice(lambda data: b""), usb.Cw305Device(scope.registers)):
        serial = board.SimulatedScope(None, 1)
        scope._get_usart, scope._getNAEUSB = serial._get_usart, serial._getNAEUSB
        yield scope


@pytest.mark.parametrize(
    ("name", "scope"), [(n, n) for n in ("lite", "pro", "husky")], indirect=["scope"]
)
def test_options_reach_the_scope_and_the_baud_rate_follows_the_clock(name, scope):
    connect(name, gain=31, samples=777, offset=12, clock=14.74e6, serial_number="44")
    cw.scope.assert_called_once_with(name=name.title(), sn="44")
    assert (scope.gain.db, scope.adc.samples, scope.adc.offset) == (31, 777, 12)
    assert (scope.clock.clkgen_freq, scope._get_usart()._baud) == (14.74e6, 2 * 230_400)


@pytest.mark.parametrize(
    ("name", "scope", "source", "value"),
    [("lite", "lite", "adc_src", "extclk_x4"), ("husky", "husky", "clkgen_src", "extclk")],
    indirect=["scope"],
)
def test_the_scope_follows_the_cw305s_clock(name, scope, source, value):
    pll = connect(name, target="cw305", clock=20e6)._target.pll
    assert (pll.pll_outfreq_get(1), pll.pll_outenable_get(1)) == (20e6, True)
    assert (getattr(scope.clock, source), scope.io.hs2) == (value, "disabled")
    scope.registers.write.assert_called_once_with(0, b"\x09")


def test_a_bitstream_is_sent_to_the_cw305(scope, tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr(usb.Cw305Device, "bulkWrite", lambda _, __, data, ___: sent.append(data))
    (tmp_path / "top.bit").write_bytes(bytes(124) + b"design")
    connect(target="cw305", program=str(tmp_path / "top.bit"))
    assert b"".join(sent).startswith(b"design")


@pytest.mark.parametrize("program", ["top.bin", None])
def test_the_ice40_is_programmed_only_when_asked(scope, program, monkeypatch):
    module = cw.targets.CW305._con.__globals__
    programmer = mock.create_autospec(module["LatticeICE40"])
    monkeypatch.setitem(module, "LatticeICE40", programmer)
    connect(target="cw312t-ice40", program=program)
    loaded = [call.args[0] for call in programmer.return_value.program.call_args_list]
    assert loaded == ([program] if program else [])


@pytest.mark.parametrize("programmer", PROGRAMMERS)
def test_firmware_goes_to_the_programmer_that_is_named(scope, programmer):
    cw.program_target.side_effect = OSError("no answer")
    with pytest.raises(InputError, match=r"aes.hex: could not be programmed \(no answer\)"):
        connect(program="aes.hex", programmer=programmer)
    _, kind, path = cw.program_target.call_args.args
    assert (kind.__name__.lower(), path) == (f"{programmer}programmer", "aes.hex")


def test_a_clock_that_does_not_lock_is_refused(scope):
    scope.clock.adc_locked = False
    with pytest.raises(InputError, match="does not lock"):
        connect()


def test_no_board():
    with (
        usb.plugged_in(),
        pytest.raises(InputError, match=r"cannot connect.*USB cable.*`board` sim"),
    ):
        connect()


def test_two_boards():
    two = [usb.ScopeDevice(bytes) for _ in range(2)]
    with usb.plugged_in(*two), pytest.raises(InputError, match="Choose one with `serial_number`"):
        connect("husky")


def test_no_libusb(monkeypatch):
    monkeypatch.setattr(usb1, "USBContext", mock.Mock(side_effect=OSError("cannot load library")))
    with pytest.raises(InputError, match=r"cannot connect.*Install libusb"):
        connect()
