"""A cipher that sidelock does not ship, with a key and a block of other sizes."""

import random
from pathlib import Path

import pytest

import sidelock
from audit_support import built, line_of
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import Target
from support import ROOT

CIPHER, SOURCE = str(ROOT / "examples/present.py"), Path(__file__).with_name("present.c")
CALLS = {"setup": "present_init(ctx,key)", "call": "present_encrypt(ctx,in,out)"}
KEY, PLAINTEXT = bytes.fromhex("5d1c0f7ae2934b68c7a1"), bytes(range(8))
ALONE = sidelock.RunOptions(seed=1, jobs=1)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return built(tmp_path_factory.mktemp("present"), [SOURCE], Target(**CALLS))


@pytest.fixture(scope="module")
def machine(image):
    return Machine(Image(image), Target(**CALLS))


def test_the_source_gives_the_published_vector(machine):
    assert machine.run(b"\xff" * 10, bytes(8)).output.hex() == "e72c46c0f5945049"


def test_its_table_gives_the_key(image, workdir):
    found = sidelock.audit([image], cipher=CIPHER, **CALLS, runs=320, budget=1, options=ALONE)
    access = found.observers["access"]
    assert (found.status, access["stages"]["call"]["verdict"]) == ("failed", "recovered")
    assert len(access["key"]) == 20
    (lookup,) = (finding for finding in access["findings"] if finding["stage"] == "call")
    assert (lookup["variable"], lookup["line"]) == ("sbox", line_of(SOURCE, "spread(sbox"))
    assert found.observers["bus"]["stages"]["setup"]["key"] == access["key"]


@pytest.mark.parametrize("held", ["key", "schedule"])
def test_a_dump_gives_the_key(machine, workdir, held):
    execution, noise = machine.run(KEY, PLAINTEXT), random.Random(0).randbytes(5000)
    memory = execution.traces["call"].memory
    start = machine.memory.addresses.searchsorted(machine.memory.buffers["ctx"].start)
    secret = KEY if held == "key" else memory[start : start + 256].tobytes()
    Path("ram.bin").write_bytes(noise + secret + noise[::-1])
    block = {"plaintexts": PLAINTEXT.hex(), "ciphertexts": execution.output.hex()}
    found = sidelock.audit_dump(["ram.bin"], cipher=CIPHER, **block, options=ALONE)
    assert found.key == KEY.hex()
    assert found.wires == (["key"] if held == "key" else ["r1.key", "r2.key"])


def test_the_wrong_cipher_is_an_error_and_no_verdict(image, workdir):
    Path("short.py").write_text(Path(CIPHER).read_text().replace("ROUNDS = 31", "ROUNDS = 30"))
    with pytest.raises(sidelock.InputError, match="wrong ciphertext"):
        sidelock.audit([image], cipher="short.py", **CALLS, options=ALONE)


@pytest.mark.parametrize(
    ("bits", "output", "cause"),
    [
        (12, "b.xor(key, text)", "its key has 12 bits"),
        (8, "b.xor(key, text)[:4]", "differ in width"),
        (8, "b.xor(key, b.xor(text, b.input('tweak', 8)))", "inputs besides"),
        (8, "b.xor(key, b.xor(text, text[1:] + text[:1]))", "do not all follow"),
    ],
)
def test_a_cipher_that_fits_no_call_is_refused(image, workdir, bits, output, cause):
    Path("odd.py").write_text(
        "import sidelock\n"
        "def cipher():\n"
        "    b = sidelock.CircuitBuilder('odd')\n"
        f"    key, text = b.input('key', {bits}), b.input('plaintext', {bits})\n"
        f"    b.name('ciphertext', {output})\n"
        "    return b.build()\n"
    )
    with pytest.raises(sidelock.InputError, match=f"odd.py: cannot be audited.*{cause}"):
        sidelock.audit([image], cipher="odd.py", **CALLS)
