"""Each example, on the trap that it was written for."""

import pytest

from audit_support import AES, DES, Profiled, line_of


def test_byte_wise_aes_names_variables_lines_and_wires(tmp_path):
    audit = Profiled(tmp_path, ["aes_bytewise.c"], "aes128", AES, opt="O0", arch="rv32")
    assert list(audit.findings("access")) == ["sbox"]
    lookup = audit.findings("access")["sbox"]
    assert (lookup["count"], len(lookup["sites"])) == (160, 1)
    assert lookup["line"] == line_of("aes_bytewise.c", "sbox[state")
    assert lookup["wires"] == [f"r{r}.start" for r in range(1, 11)]
    left = audit.findings("residue")
    assert (left["state"]["wires"], left["shifted"]["wires"]) == (["r10.start"], ["r10.s_box"])
    assert audit.channel("residue").live_context == [{"variable": "ctx->round_keys", "bytes": 176}]
    assert "ctx->round_keys" not in left
    assert [f["function"] for f in audit.findings("bus")["pair"]["stack"]] == [
        "mix_columns",
        "aes_encrypt",
    ]
    assert all(audit.gives_key(observer) for observer in ("bus", "residue", "access"))
    evicted = [point["evicted"] for point in audit.all.exposure]
    assert evicted[0] > 0.5
    assert evicted[-1] == 0 < audit.all.exposure[-1]["interrupted"]


def test_t_table_addresses_give_the_key_and_an_idle_cache_hides_the_call(tmp_path):
    audit = Profiled(tmp_path, ["aes_ttable.c"], "aes128", AES, "32k,4way,32", interrupts=0)
    assert {name: f["count"] for name, f in audit.findings("access").items()} == {
        "t_table": 144,
        "sbox": 16,
    }
    assert audit.gives_key("access")
    assert not audit.findings("bus")


def test_rotated_des_in_registers_falls_to_the_frames_that_interrupts_push(tmp_path):
    decrypting = DES | {"call": "des_crypt(ctx,in,out,1)", "decrypt": True}
    audit = Profiled(tmp_path, ["des_rotated.c"], "des", decrypting, "4k,2way,32")
    assert {finding["storage"] for finding in audit.findings("bus").values()} >= {"register"}
    found = audit.channel("bus").findings
    pushed = [at for at, finding in enumerate(found) if finding["storage"] == "register"]
    assert audit.gives_key("bus", findings=pushed)


@pytest.mark.slow
def test_triple_des_leaves_the_blocks_between_its_stages(tmp_path):
    target = {"setup": "triple_init(ctx,key)", "call": "triple_encrypt(ctx,in,out)"}
    audit = Profiled(tmp_path, ["triple_des.c", "des_rotated.c"], "3des", target, opt="Os")
    assert [audit.findings("residue")[name]["wire_bits"] for name in ("first", "second")] == [
        64,
        64,
    ]
    assert audit.gives_key("access")


@pytest.mark.slow
def test_bit_sliced_aes_leaves_only_xor_combinations_of_wires(tmp_path):
    audit = Profiled(tmp_path, ["aes_bitsliced.c"], "aes128", AES)
    assert not audit.findings("access")
    assert not audit.findings("access", "setup")
    channel = audit.channel("residue")
    at = next(at for at, f in enumerate(channel.findings) if f["variable"] == "x2")
    assert "r10.start" in channel.findings[at]["wires"]
    assert "xor" in channel.findings[at]["match"]
    assert audit.gives_key("residue", findings=[at])
    assert any(f["storage"] == "spill" for f in audit.channel("bus").findings)


@pytest.mark.slow
def test_masks_left_beside_masked_data_give_the_key(tmp_path):
    target = AES | {"stubs": ["random_bytes(out,len)=random"]}
    audit = Profiled(tmp_path, ["aes_masked.c"], "aes128", target, runs=384)
    left = audit.findings("residue")
    assert "masked" in left["shifted"]["match"]
    assert "direct" not in left["shifted"]["match"]
    assert left["masks"]["line"] == line_of("aes_masked.c", "random_bytes(masks")
    assert audit.channel("residue").is_sound
    assert audit.gives_key("residue")


@pytest.mark.slow
def test_the_wiped_version_shows_nothing_but_its_stores(tmp_path):
    audit = Profiled(tmp_path, ["aes_wiped.c"], "aes128", AES | {"cleanup": "aes_wipe(ctx)"})
    showing = {(c.observer, c.stage) for c in audit.all.sightings if c.findings}
    assert showing == {("bus", "setup"), ("bus", "call")}
