"""One checked encryption after another, through ChipWhisperer's scope and target objects.

`chipwhisperer.capture_trace` is not used. After a timeout it can return the previous plaintext's
ciphertext, it returns a reply whose CRC is wrong, and it does not send the key again after a reset.
Here a trace is kept only if the scope triggered for this very request, ChipWhisperer found no fault
with the exchange, and the reply is the ciphertext that is due.
"""

import logging
import shutil
import time
from collections import Counter
from functools import cache
from typing import Any

import chipwhisperer as cw
import numpy as np
import usb1
from numpy.typing import NDArray

from sidelock.captures.board.plan import Bytes, CapturePlan
from sidelock.captures.board.settings import (
    FPGA_TARGETS,
    ICE40,
    SERIAL_1_0,
    SERIAL_2,
    Settings,
)
from sidelock.harness.errors import InputError

NO_TRIGGER, NO_REPLY, BAD_CRC = "no trigger", "no valid reply", "bad CRC"
STALE, WRONG, BAD_TRACE, USB_ERROR = "stale reply", "wrong ciphertext", "bad trace", "USB error"

_ADVICE = {
    NO_TRIGGER: "Check the target's power, clock, firmware and `target`, and the trigger on TIO4.",
    WRONG: "Check that the target computes `cipher`, and that `clock` is not too fast for it.",
    BAD_TRACE: "Check `samples` and `offset`.",
    USB_ERROR: "Reconnect the board.",
}
_OTHER_ADVICE = "Check the target's power, firmware and serial wiring, `target` and `clock`."
_SETTLE_SECONDS = 0.05  # long enough for a whole reply to cross a serial port at 38,400 baud
_BOOT_SECONDS = 0.25  # for firmware to start again
_RESET_EVERY = 3  # a reset is slow, and sending the key again mends most faults
_DONE_POLLS = 20  # a second in all, where a core needs microseconds

# On a garbled reply, the target classes index into None or into too few bytes.
_GARBLED = (Warning, TypeError, IndexError)


class Complaints(logging.Handler):
    """ChipWhisperer reports most faults only to its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.last: dict[str, str] = {}
        """The latest message of each logger."""

    def emit(self, record: logging.LogRecord) -> None:
        self.last[record.name] = record.getMessage()


@cache
def complaints() -> Complaints:
    """Take over ChipWhisperer's logs, whose files would keep raw frames, keys included."""
    handler = Complaints()
    for logger in cw.chipwhisperer_loggers:
        for old in logger.handlers:
            old.close()
        logger.handlers = [handler]
    shutil.rmtree(cw.log_dir, ignore_errors=True)
    return handler


class _AttemptError(Exception):
    """Its arguments are one of the causes above, and perhaps a detail."""


class Link:
    def __init__(self, scope: Any, target: Any, settings: Settings, plan: CapturePlan) -> None:
        self._scope, self._target, self._plan = scope, target, plan
        self._kind, self._retries = settings.target, settings.retries
        self._port = target.ss2 if settings.target in FPGA_TARGETS else target
        """The serial port; a CW305 has none."""
        self._samples: int = scope.adc.samples
        self._acknowledges = settings.target != SERIAL_1_0
        self._complaints = complaints().last
        self._in_step = False
        self._previous = b""

    def record(self, requests: Bytes, due: Bytes) -> tuple[NDArray[np.int16], Counter[str]]:
        traces = np.empty((len(requests), self._samples), np.int16)
        failures: Counter[str] = Counter()
        for row, (request, ciphertext) in enumerate(zip(requests, due, strict=True)):
            traces[row] = self._persist(request.tobytes(), ciphertext.tobytes(), failures)
        if not self._scope.clock.adc_locked:
            raise InputError("the scope's sampling clock lost its lock", fix="Check the cables.")
        return traces, failures

    def _persist(self, request: bytes, due: bytes, failures: Counter[str]) -> NDArray[Any]:
        """The same block is tried again, so that faults cannot bias which blocks are stored."""
        for attempt in range(self._retries + 1):
            try:
                return self._attempt(request, due, reset=attempt % _RESET_EVERY == _RESET_EVERY - 1)
            except _AttemptError as error:
                failure = error.args
                failures[failure[0]] += 1
                self._in_step = False
        cause = f"no good encryption in {self._retries + 1} tries; the last: {', '.join(failure)}"
        raise InputError(cause, place=self._kind, fix=_ADVICE.get(failure[0], _OTHER_ADVICE))

    def _attempt(self, request: bytes, due: bytes, *, reset: bool) -> NDArray[Any]:
        self._complaints.clear()
        try:
            if not self._in_step:
                self._resynchronise(reset)
            reply, trace = self._exchange(request)
        except _GARBLED as error:
            raise _AttemptError(NO_REPLY) from error
        except (OSError, usb1.USBError) as error:
            raise _AttemptError(USB_ERROR, str(error)) from error
        if not reply.startswith(due):
            cause = STALE if reply == self._previous else WRONG
            raise _AttemptError(cause, f"{reply[: len(due)].hex()} in place of {due.hex()}")
        self._previous = reply
        return trace

    def _exchange(self, request: bytes) -> tuple[bytes, NDArray[Any]]:
        # With a fixed plaintext, a reply that is already here would pass for this request's.
        if self._port is not None and self._port.in_waiting():
            raise _AttemptError(STALE)
        self._scope.arm()
        self._target.simpleserial_write("p", bytearray(request))
        if self._scope.capture():
            raise _AttemptError(NO_TRIGGER)
        reply = self._read_reply()
        self._heed_complaints()
        if reply is None:
            raise _AttemptError(NO_REPLY)
        trace = np.asarray(self._scope.get_last_trace(as_int=True))
        if trace.shape != (self._samples,):
            raise _AttemptError(BAD_TRACE, f"{trace.size} samples in place of {self._samples}")
        return bytes(reply), trace

    def _heed_complaints(self) -> None:
        if complaint := self._complaints.get(cw.target_logger.name):
            raise _AttemptError(BAD_CRC if "CRC" in complaint else NO_REPLY)
        if complaint := self._complaints.get(cw.scope_logger.name):
            raise _AttemptError(BAD_TRACE, complaint)

    def _read_reply(self) -> Any:
        target, size = self._target, self._plan.reply_bytes
        if self._kind not in FPGA_TARGETS:
            return target.simpleserial_read("r", size, ack=self._acknowledges)
        for _ in range(_DONE_POLLS):
            if target.is_done():
                # readOutput() would always read 16 bytes.
                return target.fpga_read(target.REG_CRYPT_CIPHEROUT, size)[::-1]
            time.sleep(_SETTLE_SECONDS)
        return None

    def _resynchronise(self, reset: bool) -> None:
        """End any half-sent command, drop whatever is still on its way, and send the key."""
        target = self._target
        # On an FPGA target these lines would erase the configuration.
        if reset and self._kind not in FPGA_TARGETS:
            for level, seconds in (("low", _SETTLE_SECONDS), ("high_z", _BOOT_SECONDS)):
                self._scope.io.nrst = self._scope.io.pdic = level  # an XMEGA resets on PDIC
                time.sleep(seconds)
        if self._kind in (SERIAL_2, ICE40):
            self._port.reset_comms()
        elif self._port is not None:
            target.write("\n")
            time.sleep(_SETTLE_SECONDS)
            target.flush()
        target.set_key(bytearray(self._plan.key), ack=self._acknowledges, always_send=True)
        if not self._acknowledges:
            time.sleep(_SETTLE_SECONDS)
        self._heed_complaints()
        self._in_step = True
