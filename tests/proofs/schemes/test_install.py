"""Secure installation, read back by following the documented format alone."""

import random
import struct

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap

import sidelock
from sidelock.proofs.schemes.chip import AlarmError
from sidelock.proofs.schemes.image import (
    ImageLayout,
    Installation,
    install_file,
    install_image,
    load_image,
)
from sidelock.proofs.schemes.real import to_bytes
from support import sidelock_json

CPU_KEY = bytes(range(16))
PROGRAM = random.Random(0).randbytes(3001)


def aes(key, value):
    encryptor = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
    return int.from_bytes(encryptor.update(value.to_bytes(16)))


@pytest.fixture
def files(workdir):
    (workdir / "app.bin").write_bytes(PROGRAM)
    (workdir / "cpu.key").write_text(CPU_KEY.hex() + "\r\n")
    return workdir


def test_the_command_writes_the_documented_format(files):
    arguments = ["app.bin", "--cpu-key-file", "cpu.key", "-o", "app.slk", "--base", "0x8000"]
    code, made = sidelock_json("install", *arguments, "--out", "run")
    assert (code, made["blocks"]) == (0, 94)
    content = (files / "app.slk").read_bytes()
    assert content[:16] == b"SLKI\x01\x01\x01\x00" + struct.pack(">II", 0x8000, 3001)
    keys = aes_key_unwrap(CPU_KEY, content[16:88])
    key1, key2, key3 = keys[16:32], keys[32:48], keys[48:]
    # Block 85 opens the second page.
    address, stored = 0x8000 + 85 * 32, content[128 + 4096 :]
    signature = aes(key3, 1 << 120 | address)
    for at in (0, 16):
        word = int.from_bytes(stored[at : at + 16]) ^ aes(key3, address + at)
        assert word.to_bytes(16) == PROGRAM[85 * 32 + at :][:16]
        signature ^= aes(key2, word ^ aes(key1, address + at))
    assert stored[32:48] == signature.to_bytes(16)
    record = "".join(path.read_text() for path in (files / "run").rglob("*") if path.is_file())
    assert not any(key.hex() in record for key in (CPU_KEY, key1, key2, key3))


@pytest.mark.parametrize("mac", ["pmac", "cbc-mac"])
@pytest.mark.parametrize(("encrypted", "double"), [(True, True), (False, False)])
def test_a_changed_or_foreign_block_raises_the_alarm(mac, encrypted, double):
    layout = ImageLayout(mac, encrypted, double, 0, len(PROGRAM))
    ours, other = (install_image(PROGRAM, layout, CPU_KEY) for _ in range(2))
    assert (PROGRAM[:16] in ours) != encrypted
    start, end = layout.offset(3), layout.offset(4)
    flipped = bytes([ours[start] ^ 1]) + ours[start + 1 : end]
    for block in (flipped, other[start:end], ours[layout.offset(2) : start]):
        _, scheme = load_image(ours[:start] + block + ours[end:], CPU_KEY)
        assert to_bytes(scheme.load(0)) == PROGRAM[: layout.block_bytes]
        with pytest.raises(AlarmError):
            scheme.load(3)


def test_the_header_is_bound_to_its_processor_and_settings():
    content = install_image(PROGRAM, ImageLayout("pmac", True, False, 0, len(PROGRAM)), CPU_KEY)
    for changed, key in ((content, bytes(16)), (content[:6] + b"\0" + content[7:], CPU_KEY)):
        with pytest.raises(sidelock.InputError, match="header was changed"):
            load_image(changed, key)


def test_a_newer_image_is_refused_as_such():
    content = install_image(PROGRAM, ImageLayout("pmac", True, False, 0, len(PROGRAM)), CPU_KEY)
    with pytest.raises(sidelock.InputError, match="newer sidelock"):
        load_image(content[:4] + b"\2" + content[5:], CPU_KEY)


@pytest.mark.parametrize("text", ["0X" + CPU_KEY.hex().upper(), CPU_KEY.hex(":") + "\n"])
def test_the_key_reads_alike_however_it_is_typed(files, text):
    (files / "cpu.key").write_text(text)
    install_file(Installation("app.bin", "app.slk", cpu_key_file="cpu.key"))
    assert load_image((files / "app.slk").read_bytes(), CPU_KEY)[0].length == len(PROGRAM)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base": 8}, "multiple of 32"),
        ({"base": 2**32 - 32}, "within 32 bits"),
        ({"mac": "gcm"}, "Use cbc-mac, pmac"),
        ({"cpu_key_file": "short.key"}, "short.key: must hold"),
        ({"image": "empty.bin"}, "is empty"),
    ],
)
def test_bad_input_writes_nothing(files, change, message):
    (files / "short.key").write_text("00ff")
    (files / "empty.bin").touch()
    usual = {"image": "app.bin", "cpu_key_file": "cpu.key", "mac": "pmac", "base": 0}
    with pytest.raises(sidelock.InputError, match=message):
        install_file(Installation(**usual | change, output="app.slk"))
    assert not (files / "app.slk").exists()
