"""The bit-sliced netlist simulation, against one that goes gate by gate."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock.cnf_gen.netlist.gates import FlipFlop, Gate, Netlist
from sidelock.cnf_gen.netlist.simulation import GateSchedule, GateSimulation, SingleRun, count_ones

SEEDS = st.integers(0, 2**32)
OPERATIONS = {"and": lambda a, b: a & b, "xor": lambda a, b: a ^ b, "mux": lambda *x: x[x[2]]}


def random_bytes(seed, *shape):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


@settings(max_examples=40)
@given(SEEDS, st.integers(0, 3000), st.integers(1, 700))
def test_counting_agrees_with_a_sum(seed, rows, lanes):
    bits = (random_bytes(seed, rows, lanes) < random_bytes(seed + 1, lanes)).astype(np.uint8)
    assert (
        count_ones(np.packbits(bits, axis=1, bitorder="little"), lanes) == bits.sum(axis=0)
    ).all()


def random_netlist(rng, gates):
    """Variables 1 to 3 are the port, 4 to 8 flip-flops, and the rest gates."""

    def literals(below, count):
        return tuple(rng.integers(2 * below, size=count).tolist())

    kinds = rng.choice(list(OPERATIONS), gates)
    cells = [Gate(k, literals(v, 2 + (k == "mux")), v) for v, k in enumerate(kinds, 9)]
    stores = [FlipFlop(*literals(9 + gates, 1), v, [None, 0, 1][v % 3]) for v in range(4, 9)]
    return Netlist(
        "random",
        9 + gates,
        cells,
        stores,
        "clk",
        {"port": (2, 4, 6)},
        {"all": tuple(range(2, 2 * (9 + gates), 2))},
        [],
        {},
    )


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
    simulation = GateSimulation(GateSchedule(netlist), lanes)
    counts = [
        simulation.cycle({"port": np.packbits(bits, axis=1, bitorder="little")})
        for bits in stimulus
    ]
    for lane in range(lanes):
        state = [flip_flop.initial or 0 for flip_flop in netlist.flip_flops]
        before = settle(netlist, [0, 0, 0], state)
        for bits, counted in zip(stimulus, counts, strict=True):
            now = settle(netlist, bits[:, lane].tolist(), state)
            changed = np.not_equal(before, now)
            assert counted[0, lane] == changed[4:9].sum()
            assert counted[1:, lane].sum() == changed[9:].sum()
            before, state = now, [now[f.input >> 1] ^ f.input & 1 for f in netlist.flip_flops]


@settings(max_examples=20)
@given(SEEDS, st.integers(0, 60))
def test_a_single_run_may_settle_twice_in_a_cycle(seed, gates):
    rng = np.random.default_rng(seed)
    netlist = random_netlist(rng, gates)
    run, state = SingleRun(netlist), [flip_flop.initial or 0 for flip_flop in netlist.flip_flops]
    for step, port in enumerate(rng.integers(8, size=8).tolist()):
        run.settle({"port": port} if port else {})
        now = settle(netlist, [port >> 2, port >> 1 & 1, port & 1], state)
        assert run.read("all") == int("".join(map(str, now[1:])), 2)
        if step % 2:
            run.clock()
            state = [now[f.input >> 1] ^ f.input & 1 for f in netlist.flip_flops]
