"""Weights and flipped bits in leak files: reading, simulating and exporting them."""

import json
import random
from functools import partial

import numpy as np
import pytest
from toy_evidence import CIRCUIT
from toy_noise import flipped, likelihoods, toy_leaks, weighed

from sidelock.captures.leaks.options import Simulation
from sidelock.captures.leaks.read import read_leaks
from sidelock.captures.leaks.write import write_leaks
from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.encoding.export.aiger import Aig
from sidelock.cnf_gen.encoding.export.write import write_model
from sidelock.cnf_gen.encoding.query import encode_observations
from sidelock.cnf_gen.evidence import Bits, Noisy, Weights
from sidelock.cnf_gen.solvers import open_solver
from sidelock.harness.errors import InputError

ALL = 2**32 - 1


def read(tmp_path, suffix, value, wire="L3"):
    path = tmp_path / f"leaks.{suffix}"
    as_json = f'{{"observations": [{{"{wire}": {value}}}]}}'
    path.write_text(as_json if suffix == "json" else f"plaintext;{wire}\n-;{value}\n")
    (observation,) = read_leaks(path, "des").evidence.observations
    return (observation.wires | observation.inexact)[wire]


@pytest.mark.parametrize(
    ("as_json", "as_csv", "value"),
    [
        (
            '{"hw": [7, 3, null, 2]}',
            "hw:7:3:?:2",
            Weights(((0xFF << 24, 7, 7), (0xFF << 16, 3, 3), (0xFF, 2, 2))),
        ),
        (
            '{"HW": [9, null, null, 0.0], "tolerance": 1}',
            "HW 9, ?, ?, 0 ~ 1",
            Weights(((0xFF << 24, 8, 8), (0xFF, 0, 1))),
        ),
        (
            '{"value": "ef4a6544", "flip": 5e-2}',
            "ef4a6544~0,05",
            Noisy(0xEF4A6544, ALL, (0.05, 0.05)),
        ),
        (
            '{"value": "ef4a65??", "mask": "0fffffff", "flip": [0, 0.5]}',
            "0xEF4A65??/0fffffff ~ 0:50%",
            Noisy(0x0F4A6500, 0x0FFFFF00, (0, 0.5)),
        ),
        ('{"value": "ef4a6544", "flip": 0}', "ef4a6544~0", Bits(0xEF4A6544, ALL)),
        (
            '{"value": "0000ffff", "flip": 0.75}',
            "0000ffff~.75",
            Noisy(0xFFFF0000, ALL, (0.25, 0.25)),
        ),
    ],
)
def test_forms(tmp_path, as_json, as_csv, value):
    assert read(tmp_path, "json", as_json) == read(tmp_path, "csv", as_csv) == value


def test_a_parity_bit_may_count_towards_a_weight(tmp_path):
    assert read(tmp_path, "json", '{"hw": 3}', "key[0]") == Weights(((0xFE, 2, 3),))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('{"hw": [1, 2, 3]}', "3 weights.*4 bytes"),
        ('{"hw": [1, 2, 3, 9]}', "byte 3 is '9'"),
        ('{"hw": [1, 2.5, 3, 4]}', "byte 1 is '2.5'"),
        ('{"hw": [1, true, 3, []]}', "byte 1"),
        ('{"hw": [1, 2, 3, 4], "tolerance": -1}', "tolerance"),
        ('{"hw": [1, 2, 3, 4], "flip": 0.1}', "flip cannot go with hw"),
        ('{"value": "ef4a6544", "tolerance": 1}', "tolerance cannot go with value"),
        ('{"one_of": ["ef4a6544"], "flip": 0.1}', "flip cannot go with one_of"),
        ('{"flip": 0.1}', "needs one of"),
        *(
            (f'{{"value": "ef4a6544", "flip": {x}}}', "not a probability")
            for x in ("25", "-0.1", "NaN", "null")
        ),
        ('{"value": "ef4a6544", "flip": [0.1, 0.1, 0.1]}', "3 rates"),
    ],
)
def test_refusals(tmp_path, value, message):
    with pytest.raises(InputError, match=f"observation 1, field 'L3'.*{message}"):
        read(tmp_path, "json", value)


def made(path, wires, count, **noise):
    key = write_leaks(Simulation("des", path, wires=wires, observations=count, **noise), 1).key
    evidence = read_leaks(path, "des").evidence
    texts = [o.wires["plaintext"].value for o in evidence.observations]
    truth = simulate(evidence.circuit, {"key": [int(key, 16)], "plaintext": texts}, ["L3"])["L3"]
    return evidence, truth


def test_simulated_flips_have_their_rates(tmp_path):
    noise = {"flip": [0.05, 0.4], "exact": ["L9"]}
    evidence, truth = made(tmp_path / "a.json", ["L3"], 300, **noise)
    assert evidence.observations == made(tmp_path / "a.csv", ["L3"], 300, **noise)[0].observations
    assert set(evidence.observations[0].wires) == {"plaintext", "ciphertext", "L9"}
    pairs = [(o.inexact["L3"].value, x) for o, x in zip(evidence.observations, truth, strict=True)]
    assert sum((seen & ~x).bit_count() for seen, x in pairs) / 4800 == pytest.approx(
        0.05, abs=0.015
    )
    assert sum((x & ~seen).bit_count() for seen, x in pairs) / 4800 == pytest.approx(0.4, abs=0.03)


def test_simulated_weights_err_within_their_tolerance(tmp_path):
    noise = {"weights": True, "tolerance": 1}
    evidence, truth = made(tmp_path / "a.csv", ["l*"], 20, **noise)
    assert len(evidence.observations[0].inexact) == 17
    assert all(o.inexact["L3"].allows(x) for o, x in zip(evidence.observations, truth, strict=True))
    made(tmp_path / "a.json", ["L3"], 20, **noise)
    rows = json.loads((tmp_path / "a.json").read_text())["observations"]
    errors = {
        row["L3"]["hw"][3] - (x & 255).bit_count() for row, x in zip(rows, truth, strict=True)
    }
    assert errors == {-1, 0, 1}


@pytest.mark.parametrize("seed", range(6))
def test_a_formula_allows_just_the_possible_keys(seed):
    rng = random.Random(seed)
    blur = partial(weighed, rng) if seed % 2 else partial(flipped, rng, rates=(0.0, 0.5))
    evidence, _ = toy_leaks(rng, blur, 2, ["plaintext"], ["f2", "s4", "k3"])
    query = encode_observations(CIRCUIT, evidence.observations, {})
    literals = [query.schedule.literal(signal) for signal in CIRCUIT.wires["key"]]
    solver, keys = open_solver("minisat", query.formula), []
    while solver.solve():
        bits = solver.values(literals)
        keys.append(int("".join("01"[bit] for bit in bits), 2))
        query.formula.add([-x if bit else x for x, bit in zip(literals, bits, strict=True)])
    assert sorted(keys) == list(np.flatnonzero(likelihoods(evidence.observations)))


def test_a_graph_weighs_bytes():
    for low, high in ((0, 0), (3, 5), (8, 8)):
        for byte in range(256):
            constants = tuple(byte >> shift & 1 for shift in range(8))
            holds = Aig([]).holds(constants, Weights(((0xFF, low, high),)))
            assert holds == (low <= byte.bit_count() <= high)


def test_export_refuses_bits_that_may_be_wrong(tmp_path):
    with pytest.raises(InputError, match="any bit of L3 may be flipped"):
        write_model(made(tmp_path / "a.json", ["L3"], 1, flip=[0.1])[0], tmp_path / "a.cnf")
