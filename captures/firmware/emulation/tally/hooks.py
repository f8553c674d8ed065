"""The tally's hooks. Only `native.load` imports this, to compile them."""

from typing import Any

import numpy as np
import unicorn

from sidelock.captures.firmware.emulation.hooks import ON_CODE, ON_MEMORY, read_register, stop
from sidelock.captures.firmware.emulation.tally import layout
from sidelock.harness.compiled import exported, part

_PATH_SHIFT = 8  # each call pushes the older ones up its path, which so keeps the last four
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_WRITE = unicorn.UC_MEM_WRITE


@part
def _mixed(digest: Any, value: Any) -> Any:
    product = (np.uint64(digest) ^ np.uint64(value)) * _MIXER
    return product ^ product >> _HALF


@part
def _site(engine: Any, state: Any, kind: Any, address: Any) -> Any:
    """The number of the present instruction's site of this kind. A new one keeps the registers."""
    frame = layout.STACK + layout.FRAME * np.int64(state[layout.DEPTH])
    key = _mixed(
        _mixed(
            _mixed(state[frame + layout.PATH], state[frame + layout.TOP] << 32), state[layout.PC]
        ),
        kind,
    )
    low, high = np.uint32(key), np.uint32(key >> _HALF)
    slot = np.int64(high) & 2 * layout.MAX_SITES - 1
    while state[layout.SLOTS + slot] != 0:
        site = np.int64(state[layout.SLOTS + slot])
        if (
            state[layout.TABLE + layout.WIDTH * site] == low
            and state[layout.TABLE + layout.WIDTH * site + 1] == high
        ):
            return site
        slot = slot + 1 & 2 * layout.MAX_SITES - 1
    site = np.int64(state[layout.SITES])
    if site == layout.MAX_SITES:
        state[layout.IS_FULL] = 1
        return np.int64(0)
    state[layout.SITES], state[layout.SLOTS + slot], row = (
        site + 1,
        site,
        layout.TABLE + layout.WIDTH * site,
    )
    state[row + layout.KEY], state[row + layout.KEY_HIGH] = low, high
    state[row + layout.AT], state[row + layout.ADDRESS] = state[layout.PC], address
    state[row + layout.CALLER] = state[frame + layout.CALL_SITE]
    for number in range(np.int64(state[layout.COUNT])):
        read_register(engine, state, state[layout.IDS + number], layout.SCRATCH)
        state[row + layout.REGISTERS + number] = state[layout.SCRATCH]
    return site


@part
def _area(state: Any, address: Any) -> Any:
    at = np.int64(state[layout.AREA])
    if not state[at + layout.START] <= address <= state[at + layout.STOP]:
        low, high = np.int64(0), np.int64(state[layout.AREA_COUNT])
        while high - low > 1:
            middle = (low + high) // 2
            if state[layout.AREAS + layout.AREA_WIDTH * middle] <= address:
                low = middle
            else:
                high = middle
        at = np.int64(layout.AREAS + layout.AREA_WIDTH * low)
        state[layout.AREA] = at
    return at


@exported(ON_CODE)
def on_block(engine: Any, address: int, size: int, state: Any) -> None:
    after, pushed, depth = state[layout.AFTER], state[layout.PUSHED], np.int64(state[layout.DEPTH])
    frame = layout.STACK + layout.FRAME * depth
    state[layout.AFTER], state[layout.PUSHED] = address + size, 0
    if not after or address == after:
        return
    if depth and address == state[frame + layout.RESUME]:
        read_register(engine, state, state[layout.SP_ID], layout.SCRATCH)
        if state[layout.SCRATCH] >= state[frame + layout.TOP]:
            state[layout.DEPTH] = depth - 1
            return
    if not state[layout.RETURN_BYTES]:
        read_register(engine, state, state[layout.LINK_ID], layout.SCRATCH)
        pushed = state[layout.SCRATCH] >> 1 << 1
    if pushed == after and depth + 1 < layout.MAX_DEPTH:
        read_register(engine, state, state[layout.SP_ID], layout.SCRATCH)
        top, inner = state[layout.SCRATCH] + state[layout.RETURN_BYTES], frame + layout.FRAME
        state[inner + layout.CALL_SITE] = _site(engine, state, np.int64(0), np.int64(top))
        state[inner + layout.RESUME], state[inner + layout.TOP] = after, top
        state[inner + layout.PATH] = state[frame + layout.PATH] << _PATH_SHIFT ^ np.uint32(
            _mixed(0, after)
        )
        state[layout.DEPTH] = depth + 1


@exported(ON_CODE)
def on_instruction(engine: Any, address: int, _size: int, state: Any) -> None:
    state[layout.PC] = address
    if state[layout.LEFT]:
        state[layout.LEFT] -= 1
    else:
        stop(engine)


@exported(ON_MEMORY)
def on_access(engine: Any, access: int, address: int, size: int, value: int, state: Any) -> None:
    at = np.int64(address)
    area = _area(state, at)
    if state[area + layout.PLACE] == layout.UNWRITABLE or at >> 32:
        return
    place = np.int64(state[area + layout.PLACE]) + at - np.int64(state[area + layout.START])
    if access != _WRITE:
        for offset in range(size):
            state[np.int64(state[layout.READERS]) + place + offset] |= state[layout.STAGE]
        return
    state[layout.PUSHED] = value
    site = _site(engine, state, area, at)
    for offset in range(size):
        state[np.int64(state[layout.WRITERS]) + place + offset] = (
            state[layout.STAMP] << layout.SITE_BITS | site
        )
    if not state[area + layout.IS_PUBLIC]:
        row = layout.TABLE + layout.WIDTH * site
        digest = np.uint64(state[row + layout.DIGEST_HIGH]) << _HALF | np.uint64(
            state[row + layout.DIGEST]
        )
        bits = np.uint64(value) << np.uint64(64 - 8 * min(size, 8))
        digest = _mixed(_mixed(digest, bits), 1)
        state[row + layout.DIGEST], state[row + layout.DIGEST_HIGH] = (
            np.uint32(digest),
            digest >> _HALF,
        )
        state[row + layout.BYTES] += size
