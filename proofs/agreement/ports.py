"""The ports that every engine has, and how a model's places map to its memory."""

from collections.abc import Hashable, Sequence
from typing import cast

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.manifest.tables import Transaction

RESET, ALARM = "rst_i", "alarm_o"
REGION_BITS = 3

# For each channel: the engine's half of the handshake, the other half, and what moves.
CHANNELS = {
    "key": ("key_ready_o", "key_valid_i", ["key_i"]),
    "random": ("random_ready_o", "random_valid_i", ["random_i"]),
    "request": (
        "cpu_req_ready_o",
        "cpu_req_valid_i",
        ["cpu_req_write_i", "cpu_req_addr_i", "cpu_req_data_i"],
    ),
    "release": ("cpu_rsp_valid_o", "cpu_rsp_ready_i", ["cpu_rsp_data_o"]),
    "access": (
        "mem_req_valid_o",
        "mem_req_ready_i",
        ["mem_req_write_o", "mem_req_addr_o", "mem_req_data_o"],
    ),
    "answer": ("mem_rsp_ready_o", "mem_rsp_valid_i", ["mem_rsp_data_i"]),
}

_EVENTS = {
    "request": "CPU request",
    "release": "data released",
    "access": "memory request",
    "answer": "memory answers",
}
TRANSACTIONS = [
    *(Transaction(name=t, when=CHANNELS[c][0], show=CHANNELS[c][2]) for c, t in _EVENTS.items()),
    Transaction(name="alarm", when=ALARM),
]
"""The rows of a trace in which no partner keeps the engine waiting."""


def addresses(place: Hashable, count: int, regions: Sequence[str], address_bits: int) -> range:
    """Where the words of a place such as ("data", 5) lie."""
    region, index = cast(tuple[str, int], place)
    if region not in regions:
        raise InputError(f"the model also uses {quoted(region)}", place="regions")
    first = (regions.index(region) << address_bits - REGION_BITS) + index * count
    return range(first, first + count)
