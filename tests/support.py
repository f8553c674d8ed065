"""Helpers for the tests of key recovery and of the command line."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from sidelock.attacks.recovery.recover import recover_key
from sidelock.captures.leaks.simulated import random_key, simulate_message
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.evidence import Evidence, Observation

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-P", "-m", "sidelock"]


def shared(*parts):
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        pytest.skip("the reference data in ../shared is absent")
    return path


def sidelock_cli(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def sidelock_json(*arguments):
    """The exit status and the one JSON object of a command."""
    done = sidelock_cli(*arguments, "--json")
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def leaked(cipher, wires, count, *, seed=0, key=None, without=(), decoys=0):
    """Simulated evidence, and its key as recover shows it."""
    circuit, rng = load_cipher(cipher), random.Random(seed)
    key = random_key(circuit, rng) if key is None else key
    observations = [
        Observation(o.number, {name: v for name, v in o.wires.items() if name not in without})
        for o in simulate_message(circuit, key, wires.split(), count, rng, decoys=decoys)
    ]
    return Evidence(circuit, observations), circuit.format_key(key)


def attack(evidence, solver="cadical"):
    return recover_key(evidence, solver, 0, lambda verdict: None)
