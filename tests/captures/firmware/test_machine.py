"""Building and running targets, and the errors that this can end in."""

import random
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from audit_support import AES, EXAMPLES, built
from sidelock.attacks.audit.matching.bench import Bench
from sidelock.attacks.audit.matching.reference import GoldenModel
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import Target
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.harness.errors import InputError

FAULTY = Path(__file__).with_name("faulty.c")
KEY, BLOCK = bytes(range(7, 23)), bytes(range(50, 66))
ANSWER = Cipher(algorithms.AES(KEY), modes.ECB()).encryptor().update(BLOCK)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    names = ("with_clock", "with_wait", "with_trap", "with_words", "with_many", "aes_init")
    everything = Target(
        setup=";".join(f"{n}(&shared_context,key)" for n in names), call=AES["call"]
    )
    return Image(built(tmp_path_factory.mktemp("faulty"), [FAULTY], everything))


def run(image, **changes):
    return Machine(image, Target(**AES | changes)).run(KEY, BLOCK)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"setup": "with_clock(ctx,key)", "stubs": ["enable_clock"]},
        {"setup": "with_clock(ctx,key)", "ram": ["0x40021000:4k"]},
        {"setup": "with_many(1, 0x2, -3, 4u, ctx, key, 4)"},
        {
            "setup": "aes_init(&shared_context,key)",
            "call": "aes_encrypt(&shared_context,inout,inout)",
        },
    ],
)
def test_ways_to_call(image, changes):
    assert run(image, **changes).output == ANSWER


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"setup": "aes_int(ctx,key)"}, "unknown symbol 'aes_int'. Did you mean aes_init"),
        ({"setup": "shared_context(ctx,key)"}, "not in the image's code"),
        ({"setup": "aes_init(ctx,kye)"}, "Did you mean key"),
        ({"setup": "aes_init ctx key"}, "is not a call"),
        ({"setup": ""}, "no function is given the key"),
        ({"call": "aes_encrypt(ctx,in)"}, "needs a block and a result"),
        ({"stubs": ["rng(out)=random"]}, "is not a stub"),
        (
            {"setup": "with_clock(ctx,key)"},
            "enable_clock .* unmapped address 0x40021000.*`stubs` enable_clock",
        ),
        ({"setup": "with_wait(ctx,key)", "ram": ["0x40021000:4"]}, "wait_ready .* still running"),
        ({"setup": "with_trap(ctx,key)"}, "with_trap .* traps"),
    ],
)
def test_bad_calls(image, changes, message):
    with pytest.raises(InputError, match=message):
        run(image, **changes)


@pytest.mark.parametrize(
    ("cipher", "changes", "hint"),
    [
        ("aes128", {"decrypt": True}, "right with no `decrypt`"),
        ("aes128", {"setup": "with_words(ctx,key)"}, "right with `key_order` le32"),
        ("des", {}, "right with `cipher` aes128"),
        ("aes128", {"call": "aes_encrypt(ctx,out,in)"}, "wrote no result"),
    ],
)
def test_a_wrong_answer_suggests_what_fits(image, cipher, changes, hint):
    model, source = GoldenModel(load_cipher(cipher)), random.Random(0)
    (case,) = model.random_cases(model.random_keys(1, source), source)
    target = Target(**AES | changes)
    with pytest.raises(InputError, match=f"wrong .*{hint}"):
        Bench(Machine(image, target), target, model).run(case)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda elf: elf[:18] + b"\x3e\x00" + elf[20:], "unsupported architecture: x64, 32-bit"),
        (lambda elf: elf[:16] + b"\x01\x00" + elf[18:], "not a linked image"),
        (lambda elf: elf[:200], "damaged"),
    ],
)
def test_bad_images(image, tmp_path, damage, message):
    (path := tmp_path / "bad.elf").write_bytes(damage(image.path.read_bytes()))
    with pytest.raises(InputError, match=message):
        Image(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nint x = ;", "bad.c: line 2: compile error"),
        ("void aes_init(void) {} void aes_encrpt(void) {}", "Did you mean aes_encrpt"),
        ("void hal(void); void aes_init(void) { hal(); } void aes_encrypt(void) {}", "`stubs` hal"),
    ],
)
def test_bad_sources(tmp_path, text, message):
    (source := tmp_path / "bad.c").write_text(text)
    with pytest.raises(InputError, match=message):
        built(tmp_path, [source], Target(**AES))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_sources_as_windows_saves_them(tmp_path, encoding):
    text = (EXAMPLES / "aes_bytewise.c").read_text().replace("\n", "\r\n")
    (source := tmp_path / "my aes.c").write_bytes(text.encode(encoding))
    assert run(Image(built(tmp_path, [source], Target(**AES)))).output == ANSWER


def test_calls_may_declare_a_buffer_of_their_own(image):
    class WithSchedule(Target):
        @property
        def buffers(self):
            return {"schedule": 512, **super().buffers}

    renamed = {stage: call.replace("ctx", "schedule") for stage, call in AES.items()}
    machines = Machine(image, WithSchedule(**renamed)), Machine(image, Target(**AES))
    declared, usual = (each.run(bytes(range(16)), bytes(16)).output for each in machines)
    assert declared == usual != bytes(16)
