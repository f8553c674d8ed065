"""The bit-sliced netlist simulation, against one that goes gate by gate, and against FIPS 197."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock.captures.board.settings import Settings
from sidelock.captures.board.simulated.core import simulated_core
from sidelock.captures.board.simulated.probe import Probe
from sidelock.captures.board.simulated.toggles import Schedule, Simulation, count_ones
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.netlist.gates import FlipFlop, Gate, Netlist

SEEDS = st.integers(0, 2**32)
OPERATIONS = {"and": lambda a, b: a & b, "xor": lambda a, b: a ^ b, "mux": lambda *x: x[x[2]]}


def random_bytes(seed, *shape):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


@settings(max_examples=40)
@given(SEEDS, st.integers(0, 3000), st.integers(1, 700))
def test_counting_agrees_with_a_sum(seed, rows, lanes):
    bits = (random_bytes(seed, rows, lanes) < random_bytes(seed + 1, lanes)).astype(np.uint8)
    assert (count_ones(np.packbits(bits, axis=1), lanes) == bits.sum(axis=0)).all()


def random_netlist(rng, gates):
    """Variables 1 to 3 are the port, 4 to 8 flip-flops, and the rest gates."""

    def literals(below, count):
        return tuple(rng.integers(2 * below, size=count).tolist())

    kinds = rng.choice(list(OPERATIONS), gates)
    cells = [Gate(k, literals(v, 2 + (k == "mux")), v) for v, k in enumerate(kinds, 9)]
    stores = [FlipFlop(*literals(9 + gates, 1), v, [None, 0, 1][v % 3]) for v in range(4, 9)]
    return Netlist("random", 9 + gates, cells, stores, "clk", {"port": (2, 4, 6)}, {}, [], {})


def settle(netlist, port, state):
    values = [0, *port, *state]
    for gate in netlist.gates:
        values.append(OPERATIONS[gate.kind](*(values[x >> 1] ^ x & 1 for x in gate.inputs)))
    return values


@settings(max_examples=40)
@given(SEEDS, st.integers(0, 60), st.integers(1, 19))
def test_toggles_agree_with_a_simulation_gate_by_gate(seed, gates, lanes):
    rng = np.random.default_rng(seed)
    netlist, stimulus = random_netlist(rng, gates), rng.integers(2, size=(5, 3, lanes))
    simulation = Simulation(Schedule(netlist), lanes)
    counts = [simulation.cycle({"port": np.packbits(bits, axis=1)}) for bits in stimulus]
    for lane in range(lanes):
        state = [flip_flop.initial or 0 for flip_flop in netlist.flip_flops]
        before = settle(netlist, [0, 0, 0], state)
        for bits, counted in zip(stimulus, counts, strict=True):
            now = settle(netlist, bits[:, lane].tolist(), state)
            changed = np.not_equal(before, now)
            assert counted[0, lane] == changed[4:9].sum()
            assert counted[1:, lane].sum() == changed[9:].sum()
            before, state = now, [now[f.input >> 1] ^ f.input & 1 for f in netlist.flip_flops]


def test_the_aes_cores_flip_flops_toggle_as_its_states_and_round_keys_change():
    keys, texts = random_bytes(1, 20, 16), random_bytes(2, 20, 16)
    _, toggles = simulated_core("aes-core").encrypt(keys, texts)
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
    toggles = probe.core.encrypt(keys[:1], texts[:1])[1].ravel()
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
