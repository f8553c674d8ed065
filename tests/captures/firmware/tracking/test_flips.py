"""The tracker may never miss a dependence: a bit that a secret can change must be tainted."""

import os
from functools import cache

import pytest
from tracking_support import DATA, MODES, Rig

from sidelock.captures.firmware.tracking import layout

SEQUENCES = int(os.environ.get("SIDELOCK_FLIP_SEQUENCES", "40"))
NOP = {"EM_ARM": "00bf"}
# Each is one that p-code gets wrong, or that takes a path of its own through the lifter.
AWKWARD = {
    "EM_ARM": [
        *("2ded031a", "bdec027a", "20f34a32"),  # vpush, vpop, ssat
        *("0cbf40184840", "17bf0846891891430020"),  # IT blocks with both kinds of slot
        "a0fb0123",  # umull
    ],
    "EM_RISCV": ["33000500 b30f8040", "33b5c502"],  # a write to zero, then neg; mulhu
    "EM_X86_64": [
        *("2028", "480fbcc1", "f30fbc07", "660ff2c8"),  # and to memory, bsf, tzcnt, pslld
        *("660f70c139", "660f73d903", "660f3a0fc105"),  # pshufd, psrldq, palignr
        *("19c0", "480f44c3", "48f7e3", "660f38dcc1"),  # sbb, cmov, mul, aesenc
        *("dbe3 d9e8 d9ee dbf1", "dbe3 d90424 d9ee dfe9"),  # fcomi, fucomip
        "3cc8 660fa3f3",  # cmp, then bt on 16 bits
    ],
    "EM_AARCH64": [
        *("b3174f69", "37a3c638", "47fd9f08"),  # ldpsw, ldursb, stlrb
        *("924506ce", "b617a60e", "3294954e", "5843664e"),  # eor3, srhadd, sdot, addhn2
        *("00423bd5", "00421bd5"),  # the flags as a register
        *("2000829a", "200042fa", "2000024e"),  # csel, ccmp, tbl
    ],
}


@pytest.fixture(scope="module", params=MODES)
def rig(request):
    return Rig(request.param)


def placed(rig, code):
    """Unicorn cannot stop inside an IT block, so Thumb code ends in a no-op."""
    return rig.place(code + bytes.fromhex(NOP.get(rig.machine, "")))


def test_awkward_instructions(rig):
    for code in AWKWARD[rig.machine]:
        span = placed(rig, bytes.fromhex(code))
        trials = [rig.missed(span, flips=3) for _ in range(20)]
        assert set() in trials, f"{code} never ran"
        assert not any(trials), code


def test_random_sequences(rig):
    judged = 0
    for _ in range(SEQUENCES):
        chosen = [rig.instruction() for _ in range(12)]
        chosen = [each for each in chosen if rig.runs_alone(placed(rig, each[0]))][:6]
        code = b"".join(code for code, _ in chosen)
        if rig.machine == "EM_ARM" and len(chosen) >= 2 and rig.source.random() < 0.5:
            code = bytes([rig.source.randrange(14) << 4 | rig.source.choice((4, 12)), 0xBF]) + code
        span = placed(rig, code)
        for _ in range(6):
            missed = rig.missed(span, flips=3)
            assert not missed, (code.hex(), [text for _, text in chosen])
            judged += missed is not None
    assert judged > SEQUENCES / 2


def test_the_flips_notice_taint_that_is_lost():
    rig = Rig("EM_RISCV")
    span = rig.place(bytes.fromhex("3385c500"))  # add a0, a1, a2
    rig.tracker.add_stubs([span[0]])  # as if it were a stub, whose result is public
    assert {"a0"} in [rig.missed(span) for _ in range(10)]


@pytest.mark.parametrize(
    ("machine", "code", "secret", "kinds", "shadows"),
    [
        ("EM_X86_64", "31c0", {"RAX": 0xFF}, set(), {"RAX": 0, "ZF": 0}),
        ("EM_X86_64", "660fefc0", {"XMM0": 0xFF}, set(), {"XMM0": 0}),
        ("EM_X86_64", "c1e004 83e030 a802", {"RAX": 0xFF}, set(), {"RAX": 0x30, "ZF": 0}),
        ("EM_X86_64", "660f70c11b", {"XMM1": 5}, set(), {"XMM0": 5 << 96}),
        ("EM_X86_64", "480f44c3", {"ZF": 1}, set(), {"RAX": 2**64 - 1}),
        ("EM_X86_64", "480f440424", {"ZF": 1}, set(), {}),  # its load is not conditional
        ("EM_X86_64", "7400", {"ZF": 1}, {layout.BRANCH}, {}),
        ("EM_X86_64", "b301 f6f3", {"RAX": 1}, {layout.OPERAND}, {}),
        ("EM_X86_64", "f20f5ec1", {"XMM1": 1}, {layout.OPERAND}, {}),
        ("EM_X86_64", "0f180c04", {"RAX": 1}, {layout.OPERAND}, {}),  # prefetch
        ("EM_X86_64", "8a0404", {"RAX": 1}, {layout.ADDRESS}, {}),
        ("EM_X86_64", "f3aa", {"RCX": 1}, {layout.BRANCH}, {}),
        ("EM_X86_64", "0fa2", {"RBX": 1}, set(), {"RBX": 0}),
        ("EM_ARM", "08bf0846", {"ZR": 1}, set(), {"r0": 2**32 - 1}),  # skipped, yet it taints
        ("EM_ARM", "08bf0098", {"ZR": 1}, {layout.CONDITION}, {}),
        ("EM_ARM", "08bfb0fbf1f0", {"ZR": 1}, {layout.CONDITION}, {}),
        ("EM_ARM", "a0fb0123", {"r0": 1}, set(), {}),
        ("EM_ARM", "7946 0531 0144 0847", {"r0": 1}, {layout.BRANCH}, {}),  # bx to what follows
        ("EM_RISCV", "3355b502", {"a0": 1}, {layout.OPERAND}, {"a0": 2**32 - 1}),
        ("EM_RISCV", "3355b502", {"a1": 1}, {layout.OPERAND}, {}),
        ("EM_RISCV", "1305f501", {"a0": 0x100}, set(), {"a0": 0x100}),  # no carry is possible
        ("EM_AARCH64", "2000829a", {"ZR": 1}, set(), {"x0": 2**64 - 1}),
        ("EM_AARCH64", "2048284e", {"q1": 1}, set(), {"q0": 2**128 - 1}),  # aese has no model
        ("EM_AARCH64", "20000034", {"x0": 1}, {layout.BRANCH}, {}),
    ],
)
def test_what_counts_as_a_leak_and_what_stays_public(rigs, machine, code, secret, kinds, shadows):
    rig = rigs(machine)
    values = {rig.processor.stack_pointer: DATA}
    _, found, seen = rig.track(placed(rig, bytes.fromhex(code)), values, secret)
    assert (seen, {name: found[name] for name in shadows}) == (kinds, shadows)


@pytest.fixture(scope="module")
def rigs():
    return cache(Rig)
