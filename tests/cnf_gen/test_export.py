"""Exported files, read back by parsers that share no code with the writers."""

import json
import random
import shutil
import subprocess

import pytest
import z3
from pysat.formula import CNF
from pysat.solvers import Solver
from toy_evidence import KEYS, fitting_keys, random_evidence

from sidelock import InputError
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.encoding.export.write import write_model
from support import leaked


def exported(source, path):
    size = write_model(source, path)
    return size, json.loads(path.with_name(path.name + ".map.json").read_text())


def assumptions(literals, value):
    return [x if value >> at & 1 else -x for at, x in enumerate(literals[::-1]) if abs(x) > 1]


def value_in(model, literals):
    return int("".join("01"[x in model] for x in literals), 2)


def run_aiger(path, inputs):
    """The value of every literal of a binary AIGER file, and its output literals."""
    with path.open("rb") as file:
        _, _, count, _, outputs, gates = file.readline().split()
        outputs = [int(file.readline()) for _ in range(int(outputs))]
        values = [0, 1]
        for variable in range(1, int(count) + 1):
            values += [inputs.get(variable, 0), 1 - inputs.get(variable, 0)]

        def delta():
            byte = file.read(1)[0]
            return byte if byte < 128 else byte - 128 + (delta() << 7)

        for _ in range(int(gates)):
            left = len(values) - delta()
            bit = values[left] & values[left - delta()]
            values += [bit, 1 - bit]
    return values, outputs


def aiger_inputs(literals, value):
    return {x >> 1: value >> at & 1 for at, x in enumerate(literals[::-1]) if x > 1}


@pytest.mark.parametrize(
    ("cipher", "published"), [("des", 35232), ("3des", 104928), ("aes128", 542432)]
)
def test_whole_cipher_dimacs_is_right_and_small(tmp_path, cipher, published):
    circuit, rng = load_cipher(cipher), random.Random(1)
    size, wire_map = exported(circuit, tmp_path / "c.cnf")
    clauses, wires = CNF(from_file=str(tmp_path / "c.cnf")).clauses, wire_map["wires"]
    assert len(clauses) == size.clauses < published
    inputs = {name: [rng.getrandbits(len(word))] for name, word in circuit.inputs.items()}
    given = [x for name, (value,) in inputs.items() for x in assumptions(wires[name], value)]
    expected = simulate(circuit, inputs, circuit.wires)
    with Solver(name="glucose4", bootstrap_with=clauses) as solver:
        assert solver.solve(given)
        model = set(solver.get_model())
        assert {name: [value_in(model, wires[name])] for name in wires} == expected
        solver.add_clause([-x for x in assumptions(wires["ciphertext"], expected["ciphertext"][0])])
        assert not solver.solve(given)


def test_a_leaks_formula_has_exactly_the_fitting_keys(tmp_path):
    for seed in range(40):
        evidence = random_evidence(random.Random(seed))
        key = exported(evidence, tmp_path / "e.cnf")[1]["wires"]["key"]
        with Solver(bootstrap_with=CNF(from_file=str(tmp_path / "e.cnf"))) as solver:
            found = [k for k in range(KEYS) if solver.solve(assumptions(key, k))]
        assert found == fitting_keys(evidence.observations)


def test_only_the_rounds_that_matter_are_encoded(tmp_path):
    evidence, _ = leaked("des", "L7 R7 L10", 1, without=("plaintext", "ciphertext"))
    size, wire_map = exported(evidence, tmp_path / "e.cnf")
    assert size.clauses < exported(evidence.circuit, tmp_path / "c.cnf")[0].clauses / 7
    assert {name for name in wire_map["observations"][0] if name[:4] == "Sout"} == {
        "Sout7",
        "Sout8",
    }


def test_z3_reads_smt_lib(tmp_path):
    evidence, key = leaked("des", "L7 R7 L10", 4, without=("plaintext", "ciphertext"))
    literals = exported(evidence, tmp_path / "e.smt2")[1]["wires"]["key"]
    solver = z3.Solver()
    solver.from_file(str(tmp_path / "e.smt2"))
    assert solver.check() == z3.sat
    bits = ("01"[z3.is_true(solver.model()[z3.Bool(f"x{abs(x)}")]) == (x > 0)] for x in literals)
    assert evidence.circuit.format_key(int("".join(bits), 2)) == key


@pytest.mark.parametrize("cipher", ["des", "aes128"])
def test_aiger_encrypts(tmp_path, cipher):
    evidence, key = leaked(cipher, "", 1)
    wires = exported(evidence.circuit, tmp_path / "c.aig")[1]["wires"]
    block = evidence.observations[0].wires
    inputs = aiger_inputs(wires["key"], int(key, 16))
    inputs |= aiger_inputs(wires["plaintext"], block["plaintext"].value)
    values, outputs = run_aiger(tmp_path / "c.aig", inputs)
    assert int("".join(str(values[x]) for x in outputs), 2) == block["ciphertext"].value


def test_a_leaks_aiger_accepts_its_key_and_not_a_neighbour(tmp_path):
    evidence, key = leaked("des", "L3", 2, decoys=2)
    literals = exported(evidence, tmp_path / "e.aig")[1]["wires"]["key"]
    for candidate, fits in ((int(key, 16), 1), (int(key, 16) ^ 2, 0)):
        values, (output,) = run_aiger(tmp_path / "e.aig", aiger_inputs(literals, candidate))
        assert values[output] == fits


def test_abc_agrees_on_whether_any_key_fits(tmp_path):
    if not (abc := shutil.which("berkeley-abc") or shutil.which("yosys-abc")):
        pytest.skip("ABC is not installed")
    for seed in range(30):
        evidence = random_evidence(random.Random(seed))
        exported(evidence, tmp_path / "e.aig")
        command = [abc, "-c", "read e.aig; strash; sat"]
        said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        assert "SATISFIABLE" in said
        assert ("UNSATISFIABLE" not in said) == bool(fitting_keys(evidence.observations))


def test_a_huge_export_is_refused(tmp_path):
    with pytest.raises(InputError, match="`observations`"):
        write_model(leaked("des", "L3", 1000)[0], tmp_path / "e.cnf")
