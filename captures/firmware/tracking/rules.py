"""How taint passes through each operation.

An operand is a value and a shadow, both zero-extended. Each rule gives the result's value, and a
shadow that must cover every bit which some choice of the tainted input bits could change. The
rules for sums and comparisons are those of Seward and Nethercote's memcheck, in its exact mode:
try the least and the greatest value that the operands could have.
"""

from sidelock.captures.firmware.tracking import layout as at
from sidelock.harness.compiled import inlined

_SIGN = -1 << 63


@inlined
def ones(size: int) -> int:
    return -1 if size >= 8 else (1 << 8 * size) - 1


@inlined
def _signed(value: int, size: int) -> int:
    return value << 64 - 8 * size >> 64 - 8 * size


@inlined
def _below(a: int, b: int) -> int:
    return 1 if a ^ _SIGN < b ^ _SIGN else 0


@inlined
def _smeared_right(value: int) -> int:
    for step in range(6):
        value |= value >> (1 << step)
    return value


@inlined
def _shifted(code: int, value: int, count: int, size: int) -> int:
    is_far = count < 0 or count > 63
    if code == at.SRIGHT:
        return _signed(value, size) >> (63 if is_far else count)
    if is_far:
        return 0
    return value << count if code == at.LEFT else value >> count & ~(_SIGN >> count << 1)


@inlined
def _product_shadow(a: int, sa: int, b: int, sb: int) -> int:
    if not sa and not a & a - 1:
        return sb * a
    if not sb and not b & b - 1:
        return sa * b
    most_a, most_b = a | sa, b | sb
    tainted = sa * most_b | sb * most_a  # for its lowest bit: the low zeros of factors add up
    shadow = tainted | -tainted
    return shadow if (most_a | most_b) >> 32 else shadow & _smeared_right(most_a * most_b)


@inlined
def _overflows(a: int, b: int, sign: int, is_sum: bool) -> int:
    if is_sum:
        return 1 if ~(a ^ b) & (a ^ a + b) & sign else 0
    return 1 if (a ^ b) & (a ^ a - b) & sign else 0


@inlined
def _compare(code: int, a: int, sa: int, b: int, sb: int, size: int) -> tuple[int, int]:
    tainted, sign = sa | sb, 1 << 8 * size - 1
    if code <= at.UNEQUAL:
        is_open = tainted != 0 and not (a ^ b) & ~tainted
        return 1 if (a == b) == (code == at.EQUAL) else 0, 1 if is_open else 0
    if code == at.CARRY:
        mask = ones(size)
        least, most = _below(~(b & ~sb) & mask, a & ~sa), _below(~(b | sb) & mask, a | sa)
        return _below(~b & mask, a), least ^ most
    if code >= at.SCARRY:
        is_sum = code == at.SCARRY
        least_a, most_a = a & ~sa | sa & sign, (a | sa) & ~(sa & sign)
        least_b, most_b = b & ~sb | sb & sign, (b | sb) & ~(sb & sign)
        may = _overflows(least_a, least_b if is_sum else most_b, sign, is_sum)
        may |= _overflows(most_a, most_b if is_sum else least_b, sign, is_sum)
        return _overflows(a, b, sign, is_sum), may if tainted else 0
    if code >= at.SLESS:
        a, b = a ^ sign, b ^ sign
    negated = 1 if code == at.AT_MOST or code == at.SAT_MOST else 0
    if negated:
        a, sa, b, sb = b, sb, a, sa
    return _below(a, b) ^ negated, _below(a & ~sa, b | sb) ^ _below(a | sa, b & ~sb)


@inlined
def apply(code: int, a: int, sa: int, b: int, sb: int, size: int) -> tuple[int, int]:
    """The caller cuts both results down to the output's size."""
    if code == at.XOR:
        return a ^ b, sa | sb
    if code == at.AND:
        return a & b, (sa | sb) & (a | sa) & (b | sb)
    if code == at.OR:
        return a | b, (sa | sb) & (~a | sa) & (~b | sb)
    if code == at.ADD:
        return a + b, sa | sb | (a & ~sa) + (b & ~sb) ^ (a | sa) + (b | sb)
    if code == at.SUB:
        return a - b, sa | sb | (a & ~sa) - (b | sb) ^ (a | sa) - (b & ~sb)
    if code == at.MULT:
        return a * b, _product_shadow(a, sa, b, sb)
    if code == at.SEXT:
        return _signed(a, size), _signed(sa, size)
    if code <= at.SRIGHT:
        return _shifted(code, a, b, size), -1 if sb else _shifted(code, sa, b, size)
    return _compare(code, a, sa, b, sb, size)
