import hashlib
import struct

import numpy as np
import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import Calls
from sidelock.costs import workloads
from sidelock.costs.emulation import EmulatedProgram
from sidelock.costs.parameters import Parameters
from sidelock.costs.processor.accesses import FETCH
from sidelock.costs.software.profile import profile

KEY, TEXT = bytes(range(16)), bytes(range(100, 164))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("shipped") / "shipped.elf"
    workloads.build_shipped(path)
    return path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("aes128", Cipher(algorithms.AES(KEY), modes.ECB()).encryptor().update(TEXT[:16])),
        ("aes128-gcm", AESGCM(KEY).encrypt(bytes(12), TEXT, None)),
        ("rc4", Cipher(ARC4(KEY), None).encryptor().update(TEXT)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_shipped_ciphers_are_right(image, name, expected):
    machine = Machine(Image(image), workloads.CIPHERS[name])
    assert machine.run(KEY, TEXT + bytes(16)).output.startswith(expected)


def test_the_shipped_hash_is_right(image):
    start = [int(prime**0.5 % 1 * 2**32) for prime in (2, 3, 5, 7, 11, 13, 17, 19)]
    machine = Machine(Image(image), Calls(call="sha256_block(inout,key)"))
    state = machine.run(b"abc\x80" + bytes(59) + b"\x18", struct.pack("<8I", *start)).output
    assert struct.pack(">8I", *struct.unpack("<8I", state)) == hashlib.sha256(b"abc").digest()


def test_every_instruction_is_fetched_and_charged_to_its_function(image):
    calls = workloads.CIPHERS["aes128"]
    program = EmulatedProgram(image, calls, 0)
    (trace,) = program.run()["call"]
    addresses, sizes = (column[trace.kinds == FETCH] for column in (trace.addresses, trace.sizes))
    counted = Machine(Image(image), calls).run(KEY, TEXT).traces["call"].instructions
    assert len(addresses) == counted
    assert np.array_equal(addresses[1:], (addresses + sizes)[:-1])  # it is unrolled
    assert {program.functions.names[owner] for owner in trace.owners} == {"aes_encrypt"}


def test_a_profile_counts_calls_bytes_and_misses(image):
    caches = {"software": {"caches": ["1k,1way,16", "16k,4way,16"]}}
    found = profile(Parameters(**caches), image, "", workloads.CIPHERS["aes128-gcm"], 0)
    calls = found.by_function("call", "calls")
    assert (found.size, calls["aes_encrypt"], calls["ghash_multiply"]) == (64, 5, 5)
    small, large = (found.total("call", "cycles", cache) for cache in (0, 1))
    assert small > 1.5 * large > 1.5 * found.total("call", "instructions")
