"""Calls that wrap the cipher."""

from pathlib import Path

import pytest

from audit_support import AES, Profiled
from sidelock.harness.errors import InputError

SOURCE = Path(__file__).with_name("modes.c")


def audited(folder, **target):
    return Profiled(folder, [SOURCE], "aes128", AES | {"cipher": "aes128"} | target)


@pytest.mark.slow
def test_cbc_gives_the_key_and_its_ciphertext_is_public(tmp_path):
    audit = audited(tmp_path, call="cbc(ctx,in+48,in,out)")
    assert all(audit.gives_key(observer) for observer in ("bus", "residue", "access"))
    assert not {"sent", "out"} & audit.findings("residue").keys()


@pytest.mark.slow
def test_counter_mode_on_declared_buffers_gives_the_key(tmp_path):
    buffers = {"secret": "k:16", "public": ["nonce:12", "msg:32"], "output": "c:32"}
    audit = audited(tmp_path, setup="aes_init(ctx,k)", call="ctr(ctx,nonce,msg,c)", **buffers)
    assert audit.gives_key("access")
    assert audit.gives_key("residue")


@pytest.mark.slow
def test_cmac_gives_the_key_without_the_ciphers_input(tmp_path):
    audit = audited(tmp_path, call="cmac(ctx,in,out)")
    left = audit.channel("residue")
    assert {plaintext for plaintext, _ in left.seen.blocks} == {None}
    assert left.is_sound
    assert audit.gives_key("residue")
    assert audit.gives_key("access")


@pytest.mark.parametrize(
    ("buffers", "message"),
    [
        ({}, "wrong ciphertext"),
        ({"output": "out:16"}, "no block of aes128 was found"),
        ({"secret": "key:32"}, "must be the 16 bytes"),
    ],
)
def test_a_call_with_no_block_in_it_is_refused(tmp_path, buffers, message):
    with pytest.raises(InputError, match=message):
        audited(tmp_path, call="no_cipher(ctx,in,out)", **buffers)


CARRY = """#include "aes_bitsliced.c"
static volatile uint8_t counter[16];
void init(aes_context *c, const uint8_t *key, const uint8_t *iv) {
    for (int i = 0; i < 16; i++) counter[i] = iv[i];
    aes_init(c, key);
}
void ctr(const aes_context *c, uint8_t *text) {
    uint8_t pad[16];
    for (int i = 0; i < 16; i++) pad[i] = counter[i];
    aes_encrypt(c, pad, pad);
    for (int i = 0; i < 16; i++) text[i] ^= pad[i];
#pragma nounroll
    for (int i = 15; i >= 0 && !++counter[i]; i--) {}
}
"""


@pytest.mark.slow
def test_the_carry_of_a_public_counter_is_no_leak(tmp_path):
    (source := tmp_path / "carry.c").write_text(CARRY)
    calls = {"setup": "init(ctx,key,iv)", "call": "ctr(ctx,inout)", "public": "iv:16"}
    audit = Profiled(tmp_path, [source], "aes128", calls | {"cipher": "aes128"}, runs=576)
    assert not audit.findings("access")
    assert audit.gives_key("bus")
