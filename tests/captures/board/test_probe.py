"""The simulated board's traces, against the wires of the cipher that it computes."""

from itertools import pairwise

import numpy as np

from sidelock.captures.board.settings import Settings
from sidelock.captures.board.simulated.core import simulated_core
from sidelock.captures.board.simulated.probe import Probe
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate
from support import ROOT


def random_bytes(seed, *shape):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def test_the_aes_cores_flip_flops_toggle_as_its_states_and_round_keys_change():
    keys, texts = random_bytes(1, 20, 16), random_bytes(2, 20, 16)
    _, toggles = simulated_core("aes-core").encrypt(keys, texts, None)
    states = [*(f"r{i}.start" for i in range(1, 11)), "ciphertext"]
    round_keys = [f"r{i}.k_sch" for i in range(11)]
    inputs = {"key": list(map(int.from_bytes, keys)), "plaintext": list(map(int.from_bytes, texts))}
    wires = simulate(load_cipher("aes128"), inputs, states + round_keys)
    for lane, counted in enumerate(toggles):
        held = [0, 0] + [
            (wires[state][lane] << 128 | wires[key][lane]) << 4 | number
            for number, (state, key) in enumerate(zip(states, round_keys, strict=True), 1)
        ]
        assert counted[:, 0].tolist() == [(held[i] ^ held[i + 1]).bit_count() for i in range(12)]


def measure(**chosen):
    probe = Probe(Settings(board="sim", traces=1, core="des", **chosen).checked())
    keys, texts = (np.tile(random_bytes(seed, 8), (2000, 1)) for seed in (3, 4))
    toggles = probe.core.encrypt(keys[:1], texts[:1], None)[1].ravel()
    return probe.measure(keys, texts, np.random.default_rng(0))[1], toggles


def test_a_trace_is_the_toggles_with_noise_of_the_size_asked_for():
    traces, toggles = measure(noise=10)
    mean = traces.mean(axis=0)[4:-4]
    assert np.corrcoef(mean, toggles)[0, 1] > 0.9999
    assert abs(traces.std(axis=0).mean() / np.polyfit(toggles, mean, 1)[0] - 10) < 0.2


def test_jitter_shifts_whole_traces_and_a_window_cuts_them():
    still = measure(noise=0)[0][0]
    shifts = {np.pad(still, (n, 6 - n), "edge").tobytes() for n in range(7)}
    assert {trace.tobytes() for trace in measure(noise=0, jitter=3)[0]} == shifts
    assert (measure(noise=0, offset=9, samples=20)[0] == still[9:29]).all()


def test_a_definition_runs_a_round_a_cycle():
    definition = str(ROOT / "examples" / "present.py")
    keys, texts = random_bytes(1, 11, 10), random_bytes(2, 11, 8)
    ciphertexts, toggles = simulated_core(definition).encrypt(keys, texts, None)
    states = [f"r{i}.state" for i in range(1, 32)]
    inputs = {"key": list(map(int.from_bytes, keys)), "plaintext": list(map(int.from_bytes, texts))}
    wires = simulate(load_cipher(definition), inputs, [*states, "ciphertext"])
    assert list(map(int.from_bytes, ciphertexts)) == wires["ciphertext"]
    for lane, counted in enumerate(toggles):
        held = [0, *(wires[state][lane] for state in states)]
        assert counted[:31, 0].tolist() == [(a ^ b).bit_count() for a, b in pairwise(held)]
    assert toggles[:, :31, 1:].all()
