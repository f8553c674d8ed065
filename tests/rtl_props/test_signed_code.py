"""The signed-code engine and the verification buffer, on images that `sidelock install` wrote."""

import itertools
import random

import pytest
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap
from rtl_props.benches import simulate

from sidelock.proofs.schemes.chip import AlarmError
from sidelock.proofs.schemes.image import (
    ImageLayout,
    Installation,
    install_file,
    install_image,
    load_image,
)
from sidelock.proofs.schemes.real import to_bytes

CPU_KEY, BASE = bytes(range(16)), 0x8000_0FC0
MODES = list(itertools.product(("cbc-mac", "pmac"), (False, True), (False, True)))


def boot(image, speculate):
    """What a loader does, and the image as memory."""
    layout, _ = load_image(image, CPU_KEY)
    keys = aes_key_unwrap(CPU_KEY, image[16:88])[16:]
    flags = speculate << 3 | (layout.mac == "pmac") << 2 | layout.encrypted << 1 | layout.double
    memory = [f"B {at:x} {image[at : at + 16].hex()}" for at in range(128, len(image), 16)]
    return [*memory, f"K {keys.hex()} {flags:x}{layout.base:08x}{layout.length:06x}"]


def instructions(block):
    return [int.from_bytes(block[at : at + 4]) for at in range(0, len(block), 4)]


def of_kind(events, kind):
    return [event[1] for event in events if event[0] == kind]


def run(folder, stimulus, **options):
    designs = ["signed_code", "verification_buffer"]
    return simulate(folder, "signed_code_bench", designs, stimulus, **options)


def tampered(image, layout, kind, victim, rng):
    size, at = layout.block_bytes, layout.offset(victim)
    changed, other = bytearray(image), layout.offset(victim - 1)
    if kind == "splice":
        changed[at : at + size + 16] = image[other : other + size + 16]
    elif kind == "swap words":
        changed[at : at + 32] = image[at + 16 : at + 32] + image[at : at + 16]
    elif kind == "other installation":
        fresh = install_image(bytes(layout.length), layout, CPU_KEY)
        changed[at : at + size + 16] = fresh[at : at + size + 16]
    else:
        byte = rng.randrange(size) if kind == "spoof code" else size + rng.randrange(16)
        changed[at + byte] ^= 1 << rng.randrange(8)
    return bytes(changed)


@pytest.mark.slow
def test_installed_images_run_and_tampered_ones_commit_nothing(tmp_path):
    rng, stimulus, blocks, expected = random.Random(1), [], [], []
    program = rng.randbytes(6001)  # two page ends, and a last block that is not full
    (tmp_path / "app.bin").write_bytes(program)
    (tmp_path / "cpu.key").write_text(CPU_KEY.hex())
    files = [str(tmp_path / name) for name in ("app.bin", "app.slk")]
    kinds = ("spoof code", "spoof signature", "splice", "swap words", "other installation")
    for mode in MODES:
        settings = dict(zip(("mac", "encrypt", "double"), mode, strict=True))
        install_file(Installation(*files, cpu_key_file=tmp_path / "cpu.key", base=BASE, **settings))
        image = (tmp_path / "app.slk").read_bytes()
        layout, _ = load_image(image, CPU_KEY)
        size = layout.block_bytes
        for kind in (None, *kinds):
            victim = rng.randrange(1, layout.blocks)
            memory = tampered(image, layout, kind, victim, rng) if kind else image
            _, model = load_image(memory, CPU_KEY)
            stimulus += boot(memory, speculate=rng.random() < 0.5)
            for block in [victim - 1] if kind else rng.sample(range(layout.blocks), layout.blocks):
                stimulus.append(f"R {BASE + block * size + rng.randrange(size):x} 0")
                code = to_bytes(model.load(block))
                assert code == program[block * size :][:size].ljust(size, b"\0")
                blocks.append(int.from_bytes(code.ljust(64, b"\0")))
                expected += [("commit", each) for each in instructions(code)]
            if kind:
                with pytest.raises(AlarmError):
                    model.load(victim)
            outside = BASE + rng.choice([-1, layout.blocks * size])
            stimulus += [f"R {BASE + victim * size if kind else outside:x} 0", f"R {BASE:x} 0"]
            expected += [("alarm",)] * 2
    events = run(tmp_path, ["L 0 0", *stimulus], verilator=True)
    assert of_kind(events, "offsets") == [1 << 20]
    assert of_kind(events, "block") == blocks
    assert [event for event in events if event[0] in ("commit", "alarm")] == expected


def test_tampered_code_runs_early_but_never_commits(tmp_path):
    layout, program = ImageLayout("pmac", True, False, BASE, 64), random.Random(2).randbytes(64)
    image = bytearray(install_image(program, layout, CPU_KEY))
    image[layout.offset(1) + 3] ^= 1
    stimulus = [*boot(bytes(image), speculate=True), f"R {BASE:x} 0", f"R {BASE + 32:x} 0"]
    events, code = run(tmp_path, stimulus), instructions(program)
    assert [event[0] for event in events[:9]] == ["issue"] * 8 + ["block"]
    assert of_kind(events, "issue") == [*code[:8], code[8] ^ 1, *code[9:]]
    assert (of_kind(events, "commit"), events[-1]) == (code[:8], ("alarm",))


@pytest.mark.parametrize(("mac", "forged"), [("pmac", True), ("cbc-mac", False)])
def test_keys_that_sign_three_versions_let_pmac_be_mixed(tmp_path, monkeypatch, mac, forged):
    """What the ideal signer of the proof hides, and why each installation draws new keys."""
    monkeypatch.setattr("os.urandom", lambda count: bytes(range(count)))
    a, b, c, d = (bytes([n]) * 16 for n in range(1, 5))
    layout = ImageLayout(mac, False, False, BASE, 32)
    images = [install_image(code, layout, CPU_KEY) for code in (a + b, c + b, a + d)]
    mixed = bytes(x ^ y ^ z for x, y, z in zip(*images, strict=True))
    events = run(tmp_path, [*boot(mixed, speculate=False), f"R {BASE:x} 0"])
    assert of_kind(events, "commit") == (instructions(c + d) if forged else [])
    assert (("alarm",) in events) != forged
