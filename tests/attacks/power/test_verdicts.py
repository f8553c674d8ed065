"""What `dpa` may call likely or probable, where no pair can check it or the texts are reordered."""

from dataclasses import replace

import numpy as np
import power_tasks
import pytest
from toy_traces import Device, weight

from sidelock.attacks.power.dpa import task as dpa
from sidelock.attacks.power.preprocessing.layouts import byte_orders
from sidelock.captures.traces import read as reader

ONE_END, BOTH_ENDS = ("plaintext",), ("plaintext", "ciphertext")
REVERSED, WORDS = "in reversed byte order", "with the byte order of each 32-bit word reversed"
BY_COLUMNS, BY_ROWS = list(range(16)), [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]


def slow(*cases):
    rows = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*row, marks=pytest.mark.slow) for row in rows]


@pytest.fixture
def attack(saved, monkeypatch):
    monkeypatch.setattr(dpa, "plots", lambda *_: None)

    def run(arrays, cipher="aes128", **choice):
        plan = {"order": 1, "align": False, "max_keys": 1 << 16}
        return power_tasks.dpa(saved(arrays), cipher, choice=choice, **plan)["result"]

    return run


def reordered(arrays, order):
    def change(texts):
        if order == REVERSED:
            return texts[:, ::-1]
        return np.ascontiguousarray(texts).view(np.uint32).byteswap().view(np.uint8)

    return {name: rows if name == "traces" else change(rows) for name, rows in arrays.items()}


def stored(key):
    return {"key": np.frombuffer(bytes.fromhex(key), np.uint8)}


def test_each_byte_order_is_a_different_permutation():
    orders = [tuple(layout.places) for layout in byte_orders(16)]
    assert len({*orders, tuple(range(16))}) == 8
    assert all(sorted(order) == list(range(16)) for order in orders)


@pytest.mark.parametrize(
    ("cipher", "wires", "ends", "order", "status"),
    [
        ("aes128", ["r1.s_box", "r2.s_box"], ONE_END, REVERSED, "likely"),
        ("aes128", ["r10.start", "r9.start"], ("ciphertext",), WORDS, "likely"),
        ("aes128", ["r1.s_box"], BOTH_ENDS, WORDS, "recovered"),
        ("aes256", ["r1.s_box", "r2.s_box"], ONE_END, REVERSED, "likely"),
        ("des", ["Sout1", "Sout2"], ONE_END, WORDS, "likely"),
        ("des", ["Sout16"], BOTH_ENDS, REVERSED, "recovered"),
    ],
)
@pytest.mark.slow
def test_reordered_texts_give_the_key_if_anything_confirms_it(
    attack, cipher, wires, ends, order, status
):
    device = Device(cipher, 400)
    result = attack(reordered(device.arrays(device.weights(*wires), ends=ends), order), cipher)
    assert (result["status"], result.get("key")) == (status, device.key)
    assert result["chosen"]["texts"] == order
    assert result["warnings"] == [f"the texts fit the cipher only {order}"]


@pytest.mark.slow
def test_reversed_texts_of_a_hardware_core(attack):
    device = Device("aes128", 2000)
    toggles = weight(device["r10.start"] ^ device["ciphertext"]).sum(axis=1, keepdims=True)
    assert attack(reordered(device.arrays(toggles), REVERSED))["key"] == device.key


def test_bytes_that_leak_backwards_leave_two_keys(attack):
    device = Device("aes128", 300)
    result = attack(reordered(device.arrays(device.weights("r1.s_box"), ends=ONE_END), REVERSED))
    assert (result["status"], result["candidates"][1]) == ("undecided", device.key)
    assert REVERSED in result["reason"]


@pytest.mark.parametrize("order", [None, *slow(WORDS)])
def test_a_walk_by_rows_may_be_one_over_transposed_texts(attack, order):
    device = Device("aes128", 100)
    arrays = device.arrays(device.weights("r1.s_box")[:, BY_ROWS], 0.5, ONE_END)
    result = attack(reordered(arrays, order) if order else arrays)
    assert result["status"] == "undecided"
    assert device.key in result["candidates"]


@pytest.mark.parametrize(
    ("walk", "places"),
    [
        (BY_COLUMNS, BY_ROWS),
        *slow((BY_ROWS, BY_COLUMNS), (BY_ROWS, BY_ROWS), (BY_COLUMNS[::-1], BY_COLUMNS[::-1])),
    ],
)
def test_mixed_columns_show_the_byte_order_where_time_misleads(attack, walk, places):
    device = Device("aes128", 100)
    signal = np.hstack([device.weights("r1.s_box")[:, walk], device.weights("r1.m_col")])
    arrays = device.arrays(signal, 0.5, ONE_END)
    result = attack(arrays | {"plaintext": arrays["plaintext"][:, places]})
    assert (result["status"], result["key"]) == ("likely", device.key)


@pytest.mark.parametrize(
    ("walk", "wire", "count"),
    [
        (BY_ROWS, "r1.start", 16),
        *slow((BY_COLUMNS[::-1], "plaintext", 16), (BY_COLUMNS[::-1], "r1.m_col", 3)),
    ],
)
def test_s_boxes_that_only_seem_in_order_are_given_away_by_the_rest(attack, walk, wire, count):
    device = Device("aes128", 100)
    signal = np.hstack([device.weights(wire)[:, :count], device.weights("r1.s_box")[:, walk]])
    arrays = device.arrays(signal, 0.5, ONE_END)
    result = attack(arrays | {"plaintext": arrays["plaintext"][:, walk]})
    assert (result["status"], result["key"]) == ("undecided", None)
    assert device.key in result["candidates"]


@pytest.mark.parametrize("walk", [BY_ROWS, *slow(BY_COLUMNS[::-1], BY_COLUMNS)])
def test_a_likely_key_comes_with_those_that_would_give_the_same_traces(attack, walk):
    device = Device("aes128", 100)
    arrays = device.arrays(device.weights("r1.start", "r1.s_box")[:, walk + [16 + a for a in walk]])
    result = attack({"traces": arrays["traces"], "plaintext": arrays["plaintext"][:, walk]})
    assert (result["status"], len(result["candidates"])) == ("likely", 2)
    assert device.key in ([result["key"]] if walk == BY_COLUMNS else result["candidates"])
    assert "only if the texts are in the cipher's byte order" in result["reason"]


@pytest.mark.parametrize("places", [[1, 0, *range(2, 16)], *slow([15, *range(15)])])
def test_texts_with_a_byte_out_of_place_give_no_key(attack, places):
    device = Device("aes128", 100)
    arrays = device.arrays(device.weights("r1.s_box", "r1.m_col"), 0.5, ONE_END)
    result = attack(arrays | {"plaintext": arrays["plaintext"][:, places]})
    assert (result["status"], result["key"]) == ("undecided", None)


@pytest.mark.parametrize("case", ["alone", *slow("stored key", "some bytes")])
def test_bytes_that_leak_in_no_order_vouch_for_none(attack, case):
    device = Device("aes128", 100)
    signal = device.weights("r1.s_box")[:, [9, 2, 14, 7, 0, 11, 5, 12, 3, 15, 8, 1, 13, 6, 10, 4]]
    arrays = device.arrays(signal[:, : 12 if case == "some bytes" else 16], 0.5, ONE_END)
    result = attack(arrays | (stored(device.key) if case == "stored key" else {}))
    assert result["key"] == (device.key if case == "stored key" else None)
    assert result["probable"] is None
    assert result["candidates"][:1] == ([device.key] if case == "alone" else [])


@pytest.mark.slow
@pytest.mark.parametrize("is_transposed", [False, True])
def test_the_next_round_shows_whether_probable_bits_are_transposed(attack, is_transposed):
    device = Device("aes128", 100)
    signal = np.delete(device.weights("r1.s_box", "r2.s_box"), 6, axis=1)
    arrays = device.arrays(signal, 0.5, ONE_END)
    if is_transposed:
        arrays["plaintext"] = arrays["plaintext"].reshape(-1, 4, 4).swapaxes(1, 2).reshape(-1, 16)
    probable = attack(arrays)["probable"]
    right = device.key[:12] + "00" + device.key[14:]
    assert (probable and probable["value"]) == (None if is_transposed else right)


def test_inputs_of_a_decryption_give_the_key_and_not_the_wrong_rounds(attack):
    device = Device("des", 200)
    arrays = device.arrays(device.weights("Sout16", "Sout15"), 0.5, ("ciphertext",))
    result = attack({"traces": arrays["traces"], "plaintext": arrays["ciphertext"]}, "des")
    assert (result["key"], result["chosen"]["decryption"]) == (device.key, True)


@pytest.mark.slow
def test_the_next_round_vouches_for_bytes_that_leak_backwards(attack):
    device = Device("aes128", 300)
    result = attack(device.arrays(device.weights("r1.s_box", "r2.s_box")[:, ::-1], ends=ONE_END))
    assert (result["key"], result["chosen"]["texts"]) == (device.key, None)
    assert "the next round confirms" in result["reason"]


@pytest.mark.parametrize("kind", ["reversed", *slow("same", "other", "longer")])
def test_a_stored_key_can_only_withhold_a_likely_one(attack, kind):
    device = Device("aes128", 300)
    key, words = {
        "same": (device.key, "every subkey stands out"),
        "reversed": (bytes.fromhex(device.key)[::-1].hex(), REVERSED),
        "other": ("11" * 16, "another key"),
        "longer": (device.key + "11" * 16, "another key"),
    }[kind]
    result = attack(device.arrays(device.weights("r1.s_box"), ends=ONE_END) | stored(key))
    assert result.get("key") == (device.key if kind == "same" else None)
    assert not result.get("probable")
    assert words in result["reason"]


@pytest.mark.slow
def test_parity_bits_contradict_nothing_and_a_pair_outweighs_the_stored_key(attack):
    device = Device("des", 300)
    signal, key = device.weights("Sout1", "Sout2"), int(device.key, 16)
    arrays = device.arrays(signal, ends=ONE_END) | stored(f"{key ^ 0x0101:016x}")
    assert attack(arrays, "des")["key"] == device.key
    result = attack(device.arrays(signal) | stored(f"{key ^ 2:016x}"), "des")
    assert (result["key"], result["warnings"]) == (device.key, ["the file stores another key"])


@pytest.mark.parametrize("others", [300, 40])
@pytest.mark.slow
def test_stored_keys_that_differ_are_named(attack, others):
    device = Device("aes128", 300)
    keys = np.tile(stored(device.key)["key"], (300, 1))
    keys[-others:] = device.random.integers(0, 256, (others, 16))
    same_inputs = Device("aes128", 0, plaintexts=device.plaintexts ^ keys)
    same_inputs.key = "00"
    arrays = device.arrays(same_inputs.weights("r1.s_box"), ends=ONE_END)
    result = attack(arrays | {"key": keys})
    assert result["status"] == "undecided"
    assert result["reason"].startswith("the stored keys differ between traces")


@pytest.mark.parametrize(("at_once", "sign"), [(True, 1), *slow((True, -1), (False, 1))])
def test_a_linear_leak_leaves_the_key_and_its_complement(attack, at_once, sign):
    device = Device("aes128", 5000)
    signal = sign * device.weights("r1.start")
    signal = signal.sum(axis=1, keepdims=True) if at_once else signal
    result = attack(device.arrays(signal, ends=ONE_END), wire="r1.start")
    complement = f"{int(device.key, 16) ^ (1 << 128) - 1:032x}"
    assert (result["status"], result.get("probable")) == ("undecided", None)
    assert sorted(result["candidates"]) == sorted([device.key, complement])


@pytest.mark.parametrize(("wires", "ends"), [(["r2.start"], ONE_END), ([], BOTH_ENDS)])
@pytest.mark.slow
def test_the_next_round_or_a_pair_settles_a_linear_leak(attack, wires, ends):
    device = Device("aes128", 1000)
    signal = -device.weights("r1.start", *wires)
    assert attack(device.arrays(signal, ends=ends), wire="r1.start")["key"] == device.key


@pytest.mark.slow
def test_two_keys_at_two_moments_are_rivals(attack):
    device = Device("aes128", 3000)
    decoy = Device("aes128", 0, 1, device.plaintexts)
    signal = np.stack([each.weights("r1.s_box").sum(axis=1) for each in (device, decoy)], axis=1)
    result = attack(device.arrays(signal, ends=ONE_END))
    assert (result["status"], result.get("probable")) == ("undecided", None)


@pytest.mark.parametrize("rounds", [1, 2])
@pytest.mark.slow
def test_a_stored_iv_may_belong_in_the_plaintext(attack, rounds):
    device = Device("aes128", 300)
    arrays = device.arrays(device.weights(*["r1.s_box", "r2.s_box"][:rounds]), ends=ONE_END)
    ivs = np.tile(np.arange(1, 17, dtype=np.uint8), (300, 1))
    result = attack(arrays | {"plaintext": arrays["plaintext"] ^ ivs, "iv": ivs})
    assert result.get("key") == (device.key if rounds == 2 else None)
    assert rounds == 2 or device.key in result["candidates"]


@pytest.mark.parametrize("fault", [None, "reversed", "stored key", "ciphertexts"])
@pytest.mark.slow
def test_bits_are_probable_only_if_nothing_speaks_against_them(attack, fault):
    device = Device("aes128", 300)
    arrays = device.arrays(device.weights("r1.s_box")[:, :15], ends=ONE_END)
    arrays |= {
        None: {},
        "reversed": reordered(arrays, REVERSED),
        "stored key": stored("11" * 16),
        "ciphertexts": {"ciphertext": Device("aes128", 0, 1, device.plaintexts)["ciphertext"]},
    }[fault]
    probable = attack(arrays).get("probable")
    assert (probable and probable["value"]) == (None if fault else device.key[:30] + "00")


@pytest.mark.parametrize("fault", ["wild trace", "offsets"])
def test_what_swamps_a_correlation_is_cleaned_away(attack, fault):
    device = Device("des", 300)
    arrays = device.arrays(np.pad(device.weights("Sout1"), ((0, 0), (0, 30))), 0.5)
    if fault == "offsets":
        arrays["traces"] += device.random.normal(0, 100, (300, 1))
    else:
        arrays["traces"][7] *= 1e6
    result = attack(arrays, "des")
    assert (result["key"], result["chosen"]["cleaned"]) == (device.key, True)


def test_snr_leaves_out_a_fixed_text_and_doubts_another_key(saved):
    device = Device("aes128", 4000)
    device.plaintexts[::2] = 0
    source = saved(device.arrays(weight(device.plaintexts[:, :1])) | stored("11" * 16))
    result = power_tasks.snr(source, "aes128", "r1.start", device.key)["result"]
    assert [row["snr"] > 1 for row in result["bytes"]] == [True] + [False] * 15
    assert result["warnings"] == [
        "the file stores another key than --key",
        "the traces of the fixed text were left out",
    ]


def test_a_readers_warnings_reach_every_result(saved, attack, monkeypatch):
    read = reader.open_traces
    monkeypatch.setattr(reader, "open_traces", lambda *a: replace(read(*a), warnings=["9 lost"]))
    device = Device("des", 200)
    device.plaintexts[::2] = 1
    source = saved(arrays := device.arrays(device.weights("Sout1")))
    for result in (
        power_tasks.tvla(source)["result"],
        power_tasks.snr(source)["result"],
        attack(arrays, "des"),
    ):
        assert result["warnings"][0] == "9 lost"
