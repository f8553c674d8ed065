"""`tvla` on masked devices, on fixed keys, and on traces that were parted from their labels."""

import numpy as np
import power_tasks
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_traces import NOISES, Bench, weight

from sidelock import InputError
from sidelock.attacks.power.assessment import features, mixtures, pairs
from sidelock.attacks.power.assessment.significance import Family
from sidelock.attacks.power.statistics.pairs import PairTest


@pytest.fixture
def assess(saved):
    return lambda arrays, **options: power_tasks.tvla(saved(arrays), **options)["result"]


@pytest.mark.parametrize(
    ("faults", "step"),
    [("", "trimmed"), ("spikes bursts", "trimmed"), ("offsets", "levelled"), ("jitter", "aligned")],
)
def test_shares_that_leak_at_different_times(assess, faults, step):
    bench = Bench().shares([30], [90])
    for fault in faults.split():
        getattr(bench, fault)()
    result = assess(bench.arrays(), window="10:")
    shown = result["shown_by"]
    assert (result["status"], shown["test"], shown["step"]) == ("leakage", "pair", step)
    assert shown["partner"][0] - shown["samples"][0] == 60
    assert step == "aligned" or "product of sample 30 and sample 90" in result["reason"]


@pytest.mark.parametrize("options", [{"order": 1}, {"pairs": False}])
def test_a_pass_without_pairs_says_so(assess, options):
    result = assess(Bench(samples=20).shares([3], [9]).arrays(), **options)
    assert (result["status"], result["pairs"]) == ("none_found", None)
    assert "Products of two different samples were not tested" in result["reason"]


def test_shares_that_leak_weakly_in_many_samples(assess):
    result = assess(Bench(count=2000).shares(slice(16, 32), slice(64, 80), 0.15).arrays())
    assert result["shown_by"]["test"] == "pair"
    assert "a combination of samples" in result["reason"]


@pytest.mark.slow
def test_past_the_budget_only_sums_are_paired_unless_the_user_insists(assess, monkeypatch):
    monkeypatch.setattr(pairs, "_TILE", 40)
    monkeypatch.setattr(pairs, "_BUDGET", 0)
    monkeypatch.setattr(pairs, "_LOUDEST", 10)
    bench = Bench().shares([30], [90], 0.8)
    bench.traces[:, 100:] *= 2
    arrays = bench.arrays()
    result = assess(arrays)
    assert (result["status"], result["pairs"]["width"]) == ("none_found", 4)
    assert (
        "sums of 4 neighbouring samples, and of the 10 samples that vary most" in result["reason"]
    )
    assert assess(arrays, pairs=True)["shown_by"]["partner"] == [90, 90]
    assert assess(Bench().shares(slice(30, 34), slice(90, 94)).arrays())["status"] == "leakage"


def test_past_the_budget_shares_that_cancel_in_sums_are_still_found(assess, monkeypatch):
    for name, value in {"_TILE": 40, "_BUDGET": 0, "_LOUDEST": 10}.items():
        monkeypatch.setattr(pairs, name, value)
    result = assess(Bench().shares([28, 29], [88, 89], np.array([1, -1])).arrays())
    shown = result["shown_by"]
    assert (result["status"], result["pairs"]["width"]) == ("leakage", 4)
    assert {*shown["samples"]} < {28, 29} and {*shown["partner"]} < {88, 89}


@settings(max_examples=30)
@given(samples=st.integers(2, 30_000), traces=st.integers(60, 10**7))
def test_a_pairing_covers_the_whole_trace_within_its_budget(samples, traces):
    pairing = pairs.Pairing.of(np.ones(samples), features.most_features(samples), traces, False)
    finest = [span for span in pairing.covers.values() if len(span) <= pairing.finest]
    assert {at for span in finest for at in span} == set(range(samples))
    assert pairing.cost <= pairs._BUDGET or samples / pairing.finest <= pairs._TILE


def test_masked_traces_that_lag_are_no_pass(assess):
    bench = Bench(samples=20).shares([3], [9])
    bench.traces = np.roll(bench.traces, 1, axis=0)
    assert assess(bench.arrays())["lag"] == -1


@pytest.mark.parametrize(("drifts", "status"), [(True, "undecided"), (False, "leakage")])
def test_a_covariance_between_blocks(assess, drifts, status):
    bench = Bench(count=4000, samples=12, groups=np.arange(4000) // 2000)
    angle = np.linspace(-0.35, 0.35, 4000) if drifts else 0.35 * bench.groups
    bench.traces[:, 9] = np.cos(angle) * bench.traces[:, 9] + np.sin(angle) * bench.traces[:, 2]
    result = assess(bench.arrays())
    assert (result["status"], result["shown_by"]["test"]) == (status, "pair")


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("count", "share"), [(80, 0.5), (300, 0.42), (1000, 0.15)])
def test_pairs_of_noise_pass_their_threshold_no_more_often_than_promised(noise, count, share):
    family, fired = Family(2, 60 * 59 // 2, 0.01), 0
    for seed in range(10):
        bench, test = Bench(seed, count, 60, noise, share=share), PairTest(60)
        test.add(bench.traces, bench.groups)
        fired += np.abs(np.triu(family.pair_values(test), 1)).max() > family.limit_for(
            min(test.counts)
        )
    assert fired <= 1


@pytest.mark.slow
def test_a_million_masked_traces_leak_at_the_second_order_alone(assess):
    bench = Bench(count=1_000_000, samples=12)
    bench.traces *= 0.3
    for sample in range(2, 10):
        bench.shares([sample], [sample])
    arrays = bench.quantised(0.05, np.int16).arrays("group")
    assert assess(arrays, order=1)["status"] == "none_found"
    assert assess(arrays)["shown_by"]["order"] == 2


@pytest.mark.parametrize(("size", "status"), [(0, "none_found"), (0.15, "leakage")])
def test_trimming_makes_no_first_order_leak_of_unequal_variances(assess, size, status):
    bench = Bench(count=20_000, samples=20).leak(3, size)
    skewed = bench.random.exponential(size=(20_000, 15)) - 1
    bench.traces[:, 5:] = np.where(bench.groups[:, None], skewed, 0.5 * bench.traces[:, 5:])
    bench.traces[7, 3] = 1e5
    assert assess(bench.arrays(), order=1)["status"] == status


@pytest.mark.parametrize("texts", ["random", "constant", "in turn", "absent"])
@pytest.mark.parametrize(("size", "status"), [(0, "none_found"), (1, "leakage")])
def test_a_fixed_key_against_random_ones_gives_the_groups(assess, texts, size, status):
    bench = Bench(samples=10).leak(3, size)
    plaintexts = bench.random.integers(0, 256 if texts == "random" else 1, bench.texts.shape)
    plaintexts[:, 0] += np.arange(len(plaintexts)) % 4 * (texts == "in turn")
    arrays = {"traces": bench.traces, "key": bench.texts}
    result = assess(arrays | ({} if texts == "absent" else {"plaintext": plaintexts}))
    assert (result["status"], result["fixed"]) == (status, "key")
    assert result["groups"]["random"] == bench.groups.sum()


def test_a_fixed_key_and_a_fixed_plaintext_must_be_in_the_same_traces(assess):
    bench = Bench(samples=10).leak(3, 1)
    arrays = {"traces": bench.traces, "key": bench.texts}
    assert assess(arrays | {"plaintext": ~bench.texts})["status"] == "leakage"
    with pytest.raises(InputError, match="a fixed plaintext in some traces and a fixed key in"):
        assess(arrays | {"plaintext": bench.random.permutation(bench.texts)})


def test_a_key_beside_placeholders_gives_no_groups(assess):
    bench = Bench(samples=10)
    with pytest.raises(InputError, match="no key that repeats among others"):
        assess({"traces": bench.traces, "key": np.outer(bench.groups, np.arange(16))})


@pytest.mark.parametrize("fault", [None, "offsets", "spikes", "jitter"])
@pytest.mark.parametrize("share", [0.5, 0.25])
@pytest.mark.slow
def test_a_strong_leak_that_was_shuffled_apart_from_its_texts_is_no_pass(assess, fault, share):
    bench = Bench(count=2000, share=share)
    bench.traces[:, 20:100:5] += 2 * weight(bench.texts)
    bench = getattr(bench, fault)() if fault else bench
    bench.traces = bench.traces[sorted(range(2000), key=lambda at: str(at)[::-1])]
    result = assess(bench.arrays())
    assert result["status"] == "undecided"
    assert "shuffled apart" in result["reason"]


@pytest.mark.parametrize(("leaking", "share"), [(1, 0.5), (4, 0.3)])
def test_nor_is_one_in_only_a_few_samples(assess, leaking, share):
    bench = Bench(count=2000, samples=30, share=share)
    bench.traces[:, 10 : 10 + leaking] += 4 * weight(bench.texts[:, :leaking])
    bench.traces = bench.random.permutation(bench.traces)
    result = assess(bench.arrays(), order=1)
    assert result["status"] == "undecided"
    assert "shuffled apart" in result["reason"]


@pytest.mark.parametrize("bits", [1, 2, 8])
def test_a_loud_mask_is_no_fixed_group(assess, bits):
    bench = Bench(samples=30)
    bench.traces[:, 10:14] += 8 * bench.random.binomial(bits, 0.5, (1200, 1))
    assert assess(bench.arrays(), order=1)["status"] == "none_found"


@pytest.mark.parametrize("kind", ["long tails", "skipped", "moved", "few levels", "a pulse"])
def test_nor_is_a_sample_that_is_calm_for_another_reason(kind):
    for seed in range(12):
        noise, share = "laplace" if kind == "long tails" else "normal", (0.5, 0.25)[seed % 2]
        bench = Bench(seed, count=500, samples=40, noise=noise)
        masks, turns = (
            bench.random.binomial(8, 0.5, (500, 1)),
            bench.random.integers(0, 6, (500, 1)),
        )
        times = np.arange(40) - 20
        traces = (
            bench.traces
            + {
                "long tails": 0,
                "skipped": 6 * masks * (turns % 2) * (times == 0),
                "moved": 6 * (masks - 4) * (times == turns % 3),
                "few levels": 9 * masks * (times == 0),
                "a pulse": 40 * np.exp(-((times + bench.random.normal(size=(500, 1))) ** 2)),
            }[kind]
        )
        assert not list(mixtures.calm_shares(traces - traces.mean(axis=0), share))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two levels", "two gains", "two phases"])
def test_clusters_that_are_no_fixed_group_pass(assess, kind):
    bench = Bench().pattern(2)
    coin = bench.random.integers(0, 2, (1200, 1))
    bench.traces = {
        "two levels": bench.traces + 3 * coin * (np.arange(120) % 5 == 0),
        "two gains": (bench.traces + 20 * np.sin(np.arange(120))) * (1 + coin / 4),
        "two phases": np.where(coin, bench.traces, np.roll(bench.traces, 1, axis=1)),
    }[kind]
    assert assess(bench.arrays())["status"] == "none_found"


def test_plaintexts_that_were_shuffled_apart_from_their_ciphertexts_are_no_pass(assess):
    bench = Bench(samples=10).leak(3, 1)
    texts = {"plaintext": bench.random.permutation(bench.texts), "ciphertext": ~bench.texts}
    result = assess({"traces": bench.traces} | texts)
    assert result["status"] == "undecided"
    assert "shuffled apart" in result["reason"]
