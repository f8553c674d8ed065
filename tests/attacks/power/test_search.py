"""Attacks on simulated leaks of known wires; above all, that no wrong key is ever given."""

import numpy as np
import pytest
from toy_traces import Device, nibbles, weight

from sidelock.attacks.power.dpa.search import DpaSearch
from sidelock.attacks.power.options import AttackPlan, ModelChoice
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.captures.traces.traceset import TraceSet
from sidelock.harness.errors import InputError

ONE_END = ("plaintext",)


def attack(device, traces, choice=None, **plan):
    plan = {"align": False, "order": 1, "max_keys": 1 << 18} | plan
    search = DpaSearch(
        device.circuit, Leakage.of(traces), choice or ModelChoice(), AttackPlan(**plan)
    )
    found = search.run(lambda: None)
    return found and device.circuit.format_key(found.key), found


@pytest.mark.parametrize(
    ("cipher", "wires", "ends"),
    [
        ("aes128", ["r1.s_box"], ONE_END),
        ("aes128", ["r10.start"], ("ciphertext",)),
        ("aes192", ["r12.start", "r11.start"], ("plaintext", "ciphertext")),
        ("aes192", ["r1.s_box", "r2.s_box"], ONE_END),
        ("aes256", ["r14.start", "r13.start"], ("ciphertext",)),
        ("des", ["Sout16"], ("plaintext", "ciphertext")),
        ("des", ["Sout1", "Sout2"], ONE_END),
        ("3des2", ["Sout48", "Sout47", "Sout32"], ("plaintext", "ciphertext")),
        ("3des", [f"Sout{r}" for r in (1, 2, 17, 18, 33, 34)], ONE_END),
    ],
)
def test_the_master_key_comes_from_either_end(cipher, wires, ends):
    device = Device(cipher, 400)
    key, found = attack(device, device.traces(device.weights(*wires), ends=ends))
    assert key == device.key
    assert bool(found.pairs) == (len(ends) == 2)


@pytest.mark.parametrize(
    ("cipher", "before", "after"),
    [("aes128", "r10.start", "ciphertext"), ("des", "R1", "R2"), ("des", "R15", "R16")],
)
def test_a_register_that_changes_all_at_once(cipher, before, after):
    device = Device(cipher, 2000)
    toggles = weight(device[before] ^ device[after]).sum(axis=1, keepdims=True)
    key, found = attack(device, device.traces(toggles))
    assert key == device.key
    assert "Hamming distance" in found.attempt.scan.model.name


def test_enumeration_finds_a_key_whose_subkeys_are_not_all_first():
    device = Device("aes128", 130)
    traces = device.traces(device.weights("r1.s_box"), noise=3.2)
    key, found = attack(device, traces, max_keys=1 << 20)
    assert key == device.key
    assert found.rank > 10
    assert attack(device, traces, max_keys=found.rank - 1)[0] is None


@pytest.mark.parametrize("means", [False, True])
def test_one_bit_of_a_named_wire(means):
    device = Device("aes128", 400)
    traces = device.traces((device["r1.s_row"] >> 3 & 1).astype(float), noise=0.4)
    key, found = attack(device, traces, choice=ModelChoice(wire="r1.s_row", bit=3), means=means)
    assert (key, found.attempt.scan.model.name) == (device.key, "bit 3 of r1.s_row")


def test_a_wire_that_many_key_bits_determine_is_refused():
    device = Device("aes128", 20)
    with pytest.raises(InputError, match="one subkey"):
        attack(device, device.traces(np.zeros((20, 1))), choice=ModelChoice(wire="r1.m_col"))


def test_masking_falls_only_at_the_second_order():
    device = Device("des", 1500)
    masks = device.random.integers(0, 16, (1500, 8), np.uint8)
    traces = device.traces(weight(np.hstack([masks, nibbles(device["Sout1"]) ^ masks])), noise=0.3)
    assert attack(device, traces)[0] is None
    key, found = attack(device, traces, order=None)
    assert key == device.key
    leakage, points = found.attempt.scan.leakage, found.attempt.scores.peaks.point
    assert leakage.samples_at(found.attempt.scores.at_best(points)[3]) == [3, 11]


def test_jitter_is_aligned_away():
    device = Device("des", 100)
    signal = np.tile(device.random.normal(0, 8, 200), (100, 1))
    signal[:, 60:140:10] += device.weights("Sout1")
    shifted = np.array([np.roll(row, device.random.integers(-20, 21)) for row in signal])
    traces = device.traces(shifted, noise=0.3)
    assert attack(device, traces)[0] is None
    assert attack(device, traces, align=None)[0] == device.key


@pytest.mark.parametrize("first", [0x1200, 0x12C0])
@pytest.mark.slow
def test_counter_mode_with_one_iv_and_no_pad(first):
    """The second start carries into a byte that then has only two values."""
    blocks = [b"twelve bytes" + (first + i % 256).to_bytes(4) for i in range(768)]
    device = Device("aes128", 0, plaintexts=np.array([list(block) for block in blocks], np.uint8))
    signal = device.weights("r1.s_box", "r2.s_box", "r3.s_box", "r4.s_box")
    signal[:, 16:32] = signal[:, 31:15:-1]  # twins need not leak in the order of their bytes
    key, found = attack(device, device.traces(signal, noise=0.5, ends=ONE_END))
    assert key == device.key
    assert [len(each.scores.best) for each in found.attempt.chain] == [1, 4, 16, 16]


@pytest.mark.parametrize(("sign", "is_tag_next"), [(1, True), (-1, False)])
@pytest.mark.slow
def test_a_pad_that_the_next_counter_block_overwrites(sign, is_tag_next):
    """All that a core with several rounds a cycle shows. The pad also enters two more registers."""
    device, following = Device("aes128", 3000), Device("aes128", 3000)
    for each, counter in ((device, 0x2FF), (following, 1 if is_tag_next else 0x300)):
        each.plaintexts[:, 12:] = list(counter.to_bytes(4))
    pads = device["ciphertext"]
    toggles = (weight(pads ^ following["r1.start"]) + 2 * weight(pads)).sum(axis=1, keepdims=True)
    key, found = attack(device, device.traces(sign * toggles))
    assert key == device.key
    assert "Hamming distance of the pad" in found.attempt.scan.model.name


def test_two_bytes_that_are_always_equal_cannot_be_told_apart():
    device = Device("aes128", 400)
    device.plaintexts[:, 5] = device.plaintexts[:, 4]
    signal = device.weights("r1.s_box")
    signal[:, 5] /= 2
    assert attack(device, device.traces(signal, ends=ONE_END))[0] is None


def test_the_fixed_half_of_a_leakage_test_is_left_out():
    device = Device("aes128", 400)
    device.plaintexts[::2] = device.plaintexts[0]
    key, found = attack(device, device.traces(device.weights("r1.s_box"), ends=ONE_END))
    assert (key, found.attempt.scores.traces) == (device.key, 200)


@pytest.mark.parametrize("cipher", ["aes128", "des"])
@pytest.mark.parametrize("leak", ["noise", "spikes", "text", "keyed text", "table of the text"])
@pytest.mark.slow
def test_leaks_that_hold_no_subkey_give_no_key(cipher, leak):
    """All but the first two correlate with some wrong guess, far beyond chance."""
    device = Device(cipher, 4000)
    inputs = device["r1.start" if cipher == "aes128" else "Sin1"]
    if cipher == "des":
        inputs = np.packbits(np.unpackbits(inputs, axis=1).reshape(4000, 8, 6), axis=2)[:, :, 0]
    signal = {
        "noise": np.zeros(inputs.shape),
        "spikes": device.random.standard_cauchy(inputs.shape),
        "text": weight(device.plaintexts),
        "keyed text": weight(inputs),
        "table of the text": device.random.normal(size=256)[inputs],
    }[leak]
    traces = device.traces(signal, noise=0.1, ends=ONE_END)
    search = DpaSearch(
        device.circuit, Leakage.of(traces), ModelChoice(), AttackPlan(align=False, order=1)
    )
    assert search.run(lambda: None) is None
    assert not any(attempt.scores.convincing.any() for attempt in search.attempts)


@pytest.mark.parametrize("digits", [b"0123456789", b"0123456789abcdef"])
@pytest.mark.slow
def test_texts_of_few_values_give_a_key_only_if_the_model_fits_their_means(digits):
    texts = np.random.default_rng(0).choice(np.frombuffer(digits, np.uint8), (20_000, 16))
    device = Device("aes128", 0, plaintexts=texts)
    assert attack(device, device.traces(weight(texts), 0.3, ONE_END))[0] is None
    if len(digits) == 16:
        traces = device.traces(device.weights("r1.s_box"), 0.3, ONE_END)
        assert attack(device, traces)[0] == device.key


@pytest.mark.parametrize(
    ("cipher", "iv", "is_right"), [("aes128", 0, True), ("aes128", 7, False), ("aes256", 0, False)]
)
def test_an_unchecked_key_must_not_be_at_odds_with_the_next_round(cipher, iv, is_right):
    device, assumed = Device(cipher, 200), Device("aes128", 0)
    arrays = device.arrays(device.weights("r1.s_box", "r2.s_box"), ends=ONE_END)
    key, _ = attack(assumed, TraceSet(arrays | {"plaintext": arrays["plaintext"] ^ iv}))
    assert key == (device.key if is_right else None)


def test_ciphertexts_of_another_key_overrule_a_clear_leak():
    device = Device("aes128", 200)
    arrays = device.arrays(device.weights("r1.s_box"))
    arrays["ciphertext"] = Device("aes128", 0, 1, device.plaintexts)["ciphertext"]
    assert attack(device, TraceSet(arrays))[0] is None


def test_ciphertexts_that_are_all_zero_are_only_placeholders():
    device = Device("aes128", 200)
    arrays = device.arrays(device.weights("r1.s_box"))
    key, found = attack(device, TraceSet(arrays | {"ciphertext": np.zeros((200, 16), np.uint8)}))
    assert (key, found.pairs) == (device.key, 0)


def test_a_wrongly_stored_first_ciphertext_does_not_hide_the_key():
    device = Device("aes128", 200)
    arrays = device.arrays(device.weights("r1.s_box"))
    arrays["ciphertext"] = np.vstack([np.zeros((1, 16), np.uint8), arrays["ciphertext"][1:]])
    key, found = attack(device, TraceSet(arrays))
    assert (key, found.pairs) == (device.key, 63)


def test_long_traces_in_several_windows_score_as_in_one(monkeypatch):
    device = Device("aes128", 200)
    signal = np.zeros((200, 100))
    signal[:, 3:99:6] = device.weights("r1.s_box")
    traces = device.traces(signal)
    whole = attack(device, traces)[1].attempt.scores.peaks
    monkeypatch.setattr("sidelock.attacks.power.parts.SUMS_BYTES", 1)
    monkeypatch.setattr("sidelock.attacks.power.preprocessing.leakage.CHUNK_BYTES", 20_000)
    np.testing.assert_allclose(attack(device, traces)[1].attempt.scores.peaks, whole, atol=1e-12)
