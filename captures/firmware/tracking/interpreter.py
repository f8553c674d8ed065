"""The hook that Unicorn calls before each instruction, which moves the taint as that will.

Only shadows last from one instruction to the next. Each instruction fetches the values that it
needs from Unicorn, so the tracker cannot drift away from the run that it describes. layout.py
has the memory that this shares with Python.
"""

from numba import types

from sidelock.captures.firmware.tracking import layout as at
from sidelock.captures.firmware.tracking.rules import apply, ones
from sidelock.harness.compiled import exported, inlined
from sidelock.harness.pointers import call, peek, peek8, peek32, poke, poke8, poke32

_MIXER = 0x1E3779B97F4A7C15
_ADDRESS_BITS = (1 << 52) - 1  # Unicorn ignores the rest
_CALLERS = 4  # that tell sites apart: enough to get out of memcpy, and few for deep recursion
_OPEN = at.NEAR_SECRET | at.ON_INPUT
_MAX_JUMPS = 1 << 12  # in one instruction, whose loops go over the bits of a register at most


@inlined
def _get(record: int, word: int) -> int:
    return peek(record + 8 * word)


@inlined
def _set(record: int, word: int, value: int) -> None:
    poke(record + 8 * word, value)


@inlined
def _read(place: int, size: int) -> int:
    if size == 1:
        return peek8(place)
    return peek32(place) if size == 4 else peek(place) & ones(size)


@inlined
def _write(place: int, size: int, value: int) -> None:
    if size == 1:
        poke8(place, value)
    elif size == 4:
        poke32(place, value)
    else:
        poke(place, peek(place) & ~ones(size) | value & ones(size))


@inlined
def _stop(state: int) -> None:
    _set(state, at.IS_STOPPED, 1)
    call(_get(state, at.STOP), _get(state, at.ENGINE), 0, 0, 0)


@inlined
def _look_up(state: int, table: int, slots: int, key: int, question: int, a: int, b: int) -> int:
    """The record for a key, which Python makes the first time. It keeps the table half empty."""
    slot = key * _MIXER >> 40 & slots - 1
    while _get(table, 2 * slot) != key:
        if not _get(table, 2 * slot):
            record = call(_get(state, at.ASK), question, a, b, 0)
            if not record:
                _stop(state)
                return 0
            _set(table, 2 * slot, key)
            _set(table, 2 * slot + 1, record)
            return record
        slot = slot + 1 & slots - 1
    return _get(table, 2 * slot + 1)


@inlined
def _frame(state: int, depth: int) -> int:
    return _get(state, at.FRAMES) + 8 * at.FRAME_WORDS * (depth & at.MAX_FRAMES - 1)


@inlined
def _leak(state: int, kind: int, address: int, shown: int, shadow: int) -> None:
    key, depth = _get(state, at.PC) * 8 + kind, _get(state, at.DEPTH)
    for level in range(max(0, depth - _CALLERS), depth):
        key = key * _MIXER + _get(_frame(state, level + 1), at.CALL_PC)
    table = _get(state, at.SITES)
    site = _look_up(state, table, at.SITE_SLOTS, key or 1, at.NEW_SITE, kind, address)
    if site:
        is_first = not _get(site, at.HITS)
        _set(site, at.LEAST, shown if is_first else min(shown, _get(site, at.LEAST)))
        _set(site, at.MOST, shown if is_first else max(shown, _get(site, at.MOST)))
        _set(site, at.TAINTED_BITS, _get(site, at.TAINTED_BITS) | shadow)
        if is_first or _get(site, at.LAST_HIT) != _get(state, at.REMAINING):
            _set(site, at.HITS, _get(site, at.HITS) + 1)
        _set(site, at.LAST_HIT, _get(state, at.REMAINING))
        trail = (_get(site, at.TRAIL) + shown + 1) * _MIXER
        _set(site, at.TRAIL, trail ^ trail >> 29)
        residue = shown % at.MODULUS
        word = at.RESIDUES + (residue >> 6)
        _set(site, word, _get(site, word) | 1 << (residue & 63))


@inlined
def _shadow_of(state: int, address: int, size: int) -> int:
    """0 unless all of these bytes are in one region."""
    for number in range(_get(state, at.REGION_COUNT)):
        region = _get(state, at.REGIONS) + 8 * at.REGION_WORDS * number
        if _get(region, at.START) <= address <= _get(region, at.END) - size:
            return _get(region, at.SHADOWS) + address - _get(region, at.START)
    return 0


@inlined
def _recognise(state: int, address: int) -> None:
    """If this byte lies in a whole copy of the public block, that copy is public."""
    read, engine = _get(state, at.READ_MEMORY), _get(state, at.ENGINE)
    size, block, window = _get(state, at.BLOCK_BYTES), state + 8 * at.BLOCK, state + 8 * at.WINDOW
    call(read, engine, address, window, 1)
    byte = peek8(window)
    for offset in range(size):
        place = _shadow_of(state, address - offset, size) if peek8(block + offset) == byte else 0
        if place:
            call(read, engine, address - offset, window, size)
            difference = 0
            for each in range(size):
                difference |= peek8(window + each) ^ peek8(block + each)
            for each in range(0 if difference else size):
                poke8(place + each, 0)


@inlined
def _load(state: int, address: int, size: int) -> int:
    place = _shadow_of(state, address, size)
    if place:
        if _get(state, at.BLOCK_BYTES) and peek8(place):
            _recognise(state, address)
        shadow = peek(place) & ones(size)
    else:
        shadow = 0
        for byte in range(size):
            place = _shadow_of(state, address + byte, 1)
            if place:
                shadow |= peek8(place) << 8 * byte
    if shadow:
        _set(state, at.SECRET_LOADS, _get(state, at.SECRET_LOADS) + 1)
    return shadow


@inlined
def _note_sum(state: int, sa: int, sb: int, shadow: int) -> None:
    if sa and sb:
        _set(state, at.ADDEND, shadow)
    elif sa | sb != _get(state, at.SUM):
        _set(state, at.ADDEND, sa | sb)
    _set(state, at.SUM, shadow)


@inlined
def _note_place(instruction: int, address: int, size: int) -> None:
    place = address >> (3 if size >= 8 else size >> 1)
    word = at.PLACES + (place >> 6 & at.PLACE_WORDS - 1)
    _set(instruction, word, _get(instruction, word) | 1 << (place & 63))
    last, stride = _get(instruction, at.LOADED_FROM), _get(instruction, at.STRIDE)
    distance = abs(address - last) if last else 0
    while distance:
        stride, distance = distance, stride % distance
    _set(instruction, at.LOADED_FROM, address)
    _set(instruction, at.STRIDE, stride)


@inlined
def _picked(state: int, address: int, size: int) -> int:
    """The shadows of all that this load might have read, by the picks."""
    shadow = 0
    for number in range(_get(state, at.PICK_COUNT)):
        pick = _get(state, at.PICKS) + 8 * at.PICK_WORDS * number
        start, end, stride = _get(pick, at.START), _get(pick, at.END), _get(pick, at.PICK_STRIDE)
        if _get(pick, at.PICK_PC) == _get(state, at.PC) and start <= address < end:
            place, offset = _shadow_of(state, start, end - start), (address - start) % stride
            while place and start + offset + size <= end:
                if not (start + offset ^ address) & ~_get(pick, at.PICK_BITS):
                    shadow |= peek(place + offset) & ones(size)
                offset += stride
    return shadow


@inlined
def _made_public(state: int, address: int, size: int) -> int:
    """Counts a store, and gives the mask of the bytes that it declassifies."""
    mask = 0
    for number in range(_get(state, at.WATCH_COUNT)):
        watch = _get(state, at.WATCHES) + 8 * at.WATCH_WORDS * number
        start, counters = _get(watch, at.START), _get(watch, at.COUNTERS)
        for byte in range(max(address, start), min(address + size, _get(watch, at.END))):
            count = _get(counters, byte - start) + 1
            _set(counters, byte - start, count)
            if not count:
                mask |= 0xFF << 8 * (byte - address)
    return mask


@inlined
def _store(state: int, address: int, source: int, size: int, is_guarded: bool) -> int:
    """Returns the shadow of what is stored."""
    shadow = _read(source + at.SHADOW, size)
    public = _made_public(state, address, size)
    if public:
        # The compiler may go on with the register, and never load what it has stored.
        _write(source + at.SHADOW, size, shadow & ~public)
    shadow = (ones(size) if is_guarded else shadow) & ~public
    place = _shadow_of(state, address, size)
    if place:
        _write(place, size, shadow)
    return shadow


@inlined
def _is_contrary(state: int, instruction: int, way: int, is_tainted: bool) -> bool:
    """Notes the way that a selection went, and says if the taint is to go the other way."""
    mode, choices = _get(state, at.MODE), _get(instruction, at.CHOICES)
    if mode == at.USUAL:
        _set(instruction, at.CHOICES, choices | way)
    elif mode == at.PROBING and is_tainted:
        _set(instruction, at.CHOICES, choices | at.ON_INPUT)
    is_open = choices & _OPEN == _OPEN and choices & at.BOTH_WAYS != at.BOTH_WAYS
    return mode == at.CONTRARY and is_open


@inlined
def _lets_through(
    state: int, instruction: int, shut: int, a: int, sa: int, b: int, sb: int
) -> bool:
    """The same for a mask, which hides the other operand if it has the value `shut`."""
    is_shut = (a == shut and not sa) or (b == shut and not sb)
    way = at.FELL_THROUGH | at.NEAR_SECRET | at.BY_MASK if is_shut else at.BOTH_WAYS
    is_tainted = (a == shut and sa != 0) or (b == shut and sb != 0)
    return _is_contrary(state, instruction, way, is_tainted) and is_shut


@inlined
def _enter(state: int, resume: int) -> None:
    depth = _get(state, at.DEPTH) + 1
    frame = _frame(state, depth)
    _set(state, at.DEPTH, depth)
    _set(frame, at.CALL_PC, _get(state, at.PC))
    _set(frame, at.RESUME, resume)
    read, engine = _get(state, at.READ_REGISTER), _get(state, at.ENGINE)
    call(read, engine, _get(state, at.SP_ID), frame + 8 * at.TOP, 0)
    call(read, engine, _get(state, at.FP_ID), frame + 8 * at.FRAME_POINTER, 0)


@inlined
def _execute(state: int, instruction: int) -> None:
    engine, step = _get(state, at.ENGINE), instruction + 8 * at.INSTRUCTION_WORDS
    end = step + 8 * at.STEP_WORDS * _get(instruction, at.STEPS)
    is_guarded, has_compared, jumps = False, False, 0
    while step < end:
        code, out, out_size = _get(step, 0), _get(step, 1), _get(step, 2)
        place, size, other, other_size = _get(step, 3), _get(step, 4), _get(step, 5), _get(step, 6)
        extra = _get(step, 7)
        step += 8 * at.STEP_WORDS
        if code == at.FETCH:
            call(_get(state, at.READ_REGISTER), engine, extra, out, 0)
            continue
        a, sa = _read(place, size), _read(place + at.SHADOW, size)
        if code < at.MIX:
            if code != at.COPY:
                b, sb = _read(other, other_size), _read(other + at.SHADOW, other_size)
                if at.EQUAL <= code <= at.SAT_MOST and not has_compared:
                    has_compared = True
                    if a != b and not sa | sb:
                        _set(instruction, at.FIRST, a)
                        _set(instruction, at.SECOND, b)
                forced, shut = sa | sb, ones(size) if code == at.OR else 0
                if not (extra and forced and _lets_through(state, instruction, shut, a, sa, b, sb)):
                    forced = 0
                a, shadow = apply(code, a, sa, b, sb, size)
                if code == at.ADD and shadow and _get(state, at.MODE) == at.PROBING:
                    _note_sum(state, sa, sb, shadow & ones(size))
                sa = shadow | forced
            _write(out, out_size, a)
            _write(out + at.SHADOW, out_size, sa)
        elif code == at.MIX:
            is_tainted = sa | _read(other + at.SHADOW, other_size)
            _write(out + at.SHADOW, out_size, extra if is_tainted else 0)
        elif code <= at.STORE:
            address = a + extra & _ADDRESS_BITS
            if sa and not extra:
                _leak(state, at.ADDRESS, a, a, sa)
            if code == at.STORE:
                is_secret = _store(state, address, other, other_size, is_guarded or sa != 0)
                if is_secret and _get(state, at.STAGE):
                    stages = _get(instruction, at.STORED) | _get(state, at.STAGE)
                    _set(instruction, at.STORED, stages)
                    _set(instruction, at.STORED_AT, address)
                continue
            if sa and _get(state, at.MODE) == at.PROBING:
                bits = _get(state, at.ADDEND) if sa == _get(state, at.SUM) else sa
                _set(instruction, at.INDEX_BITS, _get(instruction, at.INDEX_BITS) | bits)
            shadow = _load(state, address, out_size)
            if not shadow:
                _note_place(instruction, address, out_size)
                shadow = _picked(state, address, out_size)
            _write(out + at.SHADOW, out_size, -1 if sa else shadow)
            if code == at.PEEK:
                call(_get(state, at.READ_MEMORY), engine, address, out, out_size)
        elif code == at.CHECK:
            if sa:
                _leak(state, extra, 0, a, sa)
        elif code == at.JUMP:
            is_guarded |= sa != 0 and other != 0
            if a and jumps < _MAX_JUMPS:
                step, jumps = step + 8 * at.STEP_WORDS * extra, jumps + 1
        elif code == at.GUARD:
            if is_guarded:
                _write(out + at.SHADOW, out_size, _read(out + at.SHADOW, out_size) | extra)
        elif code == at.FLAG:
            poke8(out, a >> extra & 1)
        elif code == at.CHOOSE:
            way = at.BOTH_WAYS if sa else at.JUMPED if a else at.FELL_THROUGH
            way |= at.NEAR_SECRET if peek8(other + at.SHADOW) else 0
            poke8(out, 1 if (a != 0) != _is_contrary(state, instruction, way, sa != 0) else 0)
            poke8(out + at.SHADOW, sa)
        else:
            _enter(state, _get(state, at.PC) + _get(instruction, at.LENGTH))


@inlined
def _arrive(state: int, address: int) -> int:
    """Where the tracker goes next: to `address`, or to what an IT block skipped on the way.

    Unicorn reports no skipped instruction, and those leave every register as it was.
    """
    last = _get(state, at.LAST)
    if last:
        following = _get(state, at.PC) + _get(last, at.LENGTH)
        if _get(last, at.SKIPPABLE):
            return following
        way = at.FELL_THROUGH if address == following else at.JUMPED
        _set(last, at.WAYS, _get(last, at.WAYS) | way)
    depth = _get(state, at.DEPTH)
    if depth and _get(_frame(state, depth), at.RESUME) == address:
        _set(state, at.DEPTH, depth - 1)
    elif last and _get(last, at.INDIRECT):
        source, table = _get(state, at.PC), _get(state, at.TARGETS)
        _look_up(
            state, table, at.SITE_SLOTS, source << 32 | address, at.NEW_TARGET, source, address
        )
    return address


@exported(types.void(*[types.int64] * 4))
def on_instruction(_engine: int, address: int, _size: int, state: int) -> None:
    if _get(state, at.IS_STOPPED) or not _get(state, at.REMAINING):
        _stop(state)
        return
    _set(state, at.REMAINING, _get(state, at.REMAINING) - 1)
    if _get(state, at.MODE) == at.IDLE:
        _set(state, at.PC, address)
        return
    while True:
        pc = _arrive(state, address)
        _set(state, at.PC, pc)
        instruction = _look_up(state, _get(state, at.CODE), at.CODE_SLOTS, pc + 1, at.LIFT, pc, 0)
        _set(state, at.LAST, instruction)
        if not instruction:
            return
        if _get(instruction, at.HELD) and pc == address:
            _set(instruction, at.HELD, _get(instruction, at.HELD) - 1)
            if call(_get(state, at.ASK), at.HOLD, pc, 0, 0) != at.GOES_ON:
                return
        _execute(state, instruction)
        if pc == address:
            return
