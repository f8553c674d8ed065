"""Stand-ins for what libusb gives ChipWhisperer, whose own code runs unchanged above them."""

# ruff: noqa: N802, N815

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Self
from unittest import mock

import usb1

from sidelock.captures.board.simulated.firmware import Registers, Serial

HUSKY_ID, CW305_ID = 0xACE5, 0xC305
_NEWAE = 0x2B3E
_FIRMWARE = (1, 5, 0)

_READ_BULK, _WRITE_BULK, _READ_MEMORY, _WRITE_MEMORY = 0x10, 0x11, 0x12, 0x13
_FPGA_STATUS, _VERSION, _SERIAL_DATA, _SERIAL_CONFIG = 0x15, 0x17, 0x1A, 0x1B
_SYSTEM, _PLL = 0x22, 0x30
_BYTES_WAITING, _PULSE_TRIGGER, _PLL_OK = 0x14, 0x06, 2
_SERIAL_BUFFER = 128
_OFFSET_BITS = 7


class Device:
    """Both a device and its handle. The names of the methods are those of `usb1`."""

    def __init__(self, product: int) -> None:
        self._product = product

    def getVendorID(self) -> int:
        return _NEWAE

    def getProductID(self) -> int:
        return self._product

    def getProduct(self) -> str:
        return "simulated"

    getSerialNumber = getProduct

    def open(self) -> Self:
        return self

    def claimInterface(self, number: int) -> None:
        """Nobody else can hold it."""

    def controlWrite(self, _: int, request: int, value: int, *rest: Any, timeout: int) -> None:
        self.write(request, value, bytes(rest[1]))

    def controlRead(self, _: int, request: int, value: int, *rest: int, timeout: int) -> bytearray:
        return bytearray(_FIRMWARE if request == _VERSION else self.read(request, value, rest[1]))

    def write(self, request: int, value: int, data: bytes) -> None:
        raise NotImplementedError

    def read(self, request: int, value: int, count: int) -> bytes:
        raise NotImplementedError


class ScopeDevice(Device):
    """A scope's USB controller, as far as its serial port goes."""

    def __init__(self, firmware: Serial) -> None:
        super().__init__(HUSKY_ID)
        self._firmware = firmware
        self._received = b""

    def write(self, request: int, value: int, data: bytes) -> None:
        if request == _SERIAL_DATA:
            self._received += self._firmware(data)

    def read(self, request: int, value: int, count: int) -> bytes:
        if request == _SERIAL_DATA:
            data, self._received = self._received[:count], self._received[count:]
            return data
        if (request, value) == (_SERIAL_CONFIG, _BYTES_WAITING):
            return min(len(self._received), _SERIAL_BUFFER).to_bytes(count, "little")
        return bytes(count)


class Cw305Device(Device):
    """A CW305's USB controller, with a configured FPGA and the registers of its PLL."""

    def __init__(self, registers: Registers) -> None:
        super().__init__(CW305_ID)
        self._registers = registers
        self._register = self._pll_address = 0
        self._pll = bytearray(256)

    def write(self, request: int, value: int, data: bytes) -> None:
        if request in (_READ_BULK, _WRITE_BULK, _READ_MEMORY, _WRITE_MEMORY):
            self._register = int.from_bytes(data[4:8], "little") >> _OFFSET_BITS
            if request == _WRITE_MEMORY:
                self._registers.write(self._register, data[8:])
        elif (request, value) == (_SYSTEM, _PULSE_TRIGGER):
            self._registers.go()
        elif request == _PLL:
            is_write, self._pll_address, byte = data
            if is_write:
                self._pll[self._pll_address] = byte

    def read(self, request: int, value: int, count: int) -> bytes:
        if request == _READ_MEMORY:
            return self._registers.read(self._register, count)
        if request == _PLL:
            return bytes([_PLL_OK, self._pll[self._pll_address]])
        return int(request == _FPGA_STATUS).to_bytes(count, "little")

    def bulkRead(self, endpoint: int, count: int, timeout: int) -> bytearray:
        return bytearray(self._registers.read(self._register, count))

    def bulkWrite(self, endpoint: int, data: bytes, timeout: int) -> None:
        self._registers.write(self._register, bytes(data))


@contextmanager
def plugged_in(*devices: Device) -> Iterator[None]:
    """While it lasts, ChipWhisperer finds these devices and no others."""
    context = SimpleNamespace(
        open=lambda: None, close=lambda: None, getDeviceIterator=lambda skip_on_error: devices
    )
    with mock.patch.object(usb1, "USBContext", lambda: context):
        yield
