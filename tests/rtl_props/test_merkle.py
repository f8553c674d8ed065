"""The Merkle engine's RTL with real AES, against the scheme's model."""

import random
from collections import defaultdict

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from rtl_props.benches import simulate

from sidelock.proofs.schemes.chip import AlarmError, join
from sidelock.proofs.schemes.real import RealChip
from sidelock.proofs.schemes.shipped.merkle import Merkle
from sidelock.proofs.targets import load, shipped


class AesHashChip(RealChip):
    """Hashes as aes_hash.sv does: Matyas-Meyer-Oseas, from the number of words."""

    def hash(self, *words):
        chain = len(words)
        for word in words:
            aes = Cipher(algorithms.AES(chain.to_bytes(16)), modes.ECB()).encryptor()
            chain = int.from_bytes(aes.update(word.to_bytes(16))) ^ word
        return chain


class Scenario:
    """Drives the model, and is its memory. Records the bench's stimulus and what it must print."""

    def __init__(self, lines, words, depth):
        self.shape, self.random = (lines, words, depth), random.Random(depth)
        self.lines, self.words, self.depth = self.shape
        self.stimulus, self.expected = [], []

    def reset(self):
        self.stimulus.append("Z 0 0")
        self.history, self.truth, self.alarmed = defaultdict(list), {}, False
        self.model = Merkle(AesHashChip(self), *self.shape)

    def _address(self, place):
        return place[-1] + (place[1] * self.lines if place[0] == "hash" else 0)

    def read(self, place, count):
        words = self.history[self._address(place)][-1]
        self.expected.append(("fetch", self._address(place)))
        self.stimulus.append(f"M {join(words):x} 0")
        return words

    def write(self, place, words):
        self.history[self._address(place)].append(words)
        self.expected.append(("store", self._address(place), join(words)))

    def request(self, line, write):
        data = [self.random.getrandbits(128) for _ in range(self.words)]
        self.stimulus.append(f"{'W' if write else 'R'} {line:x} {join(data):x}")
        try:
            if self.alarmed:
                raise AlarmError
            if write:
                self.model.store(line, data)
                self.truth[line] = data
            else:
                assert self.model.load(line) == self.truth.get(line, [0] * self.words)
                self.expected.append(("data", join(self.truth.get(line, []))))
        except AlarmError:
            self.expected.append(("alarm",))
            self.alarmed = True
        return not self.alarmed

    def attack(self, kind, level):
        """Tamper with what a check reads: the victim's line, or else its sibling at `level`."""
        victim = self.random.randrange(self.lines)
        other = victim ^ 1 << (level or 0)
        assert all(self.request(line, write=True) for line in (victim, other))
        address = victim if level is None else level * self.lines + (other >> level)
        *_, old, now = self.history[address]
        if kind == "roll back":  # all of memory, consistently
            for versions in self.history.values():
                versions.append(versions[0])
        else:
            spoofed = [*now[:-1], now[-1] ^ 1 << self.random.randrange(128)]
            forged = {"spoof": spoofed, "splice": self.history[address ^ 1][-1], "replay": old}
            self.history[address].append(forged[kind])
        assert not self.request(victim, write=self.random.random() < 0.5)
        assert not self.request(other, write=True)


def scenario_of(shape, attacks, requests):
    scenario = Scenario(*shape)
    for kind, level in attacks:
        scenario.reset()
        busy = [scenario.random.randrange(scenario.lines) for _ in range(3)]
        for _ in range(requests):
            line = scenario.random.choice(busy) ^ scenario.random.randrange(2)
            assert scenario.request(line, write=scenario.random.random() < 0.5)
        scenario.attack(kind, level)
    return scenario


def run(folder, scenario, **options):
    parameters = dict(zip(("LINES", "WORDS", "DEPTH"), scenario.shape, strict=True))
    return simulate(folder, "merkle_bench", ["merkle"], scenario.stimulus, **options, **parameters)


@pytest.mark.parametrize("name", ["merkle", "store-hash"])
def test_soundness_at_narrow_words_rests_on_a_proof_at_full_width(name):
    design = load(shipped()[name])
    widths = {check.name: check.model.parameters.get("Word") for check in design.checks}
    assert 128 in map(widths.get, design.beneath("soundness"))


@pytest.mark.slow
def test_default_engine_equals_the_model_under_every_attack(tmp_path):
    kinds = ("spoof", "splice", "replay")
    attacks = [(kind, level) for kind in kinds for level in (None, *range(6))]
    scenario = scenario_of((64, 4, 6), [*attacks, ("roll back", None)], requests=12)
    assert run(tmp_path, scenario, verilator=True) == scenario.expected


@pytest.mark.parametrize("shape", [(16, 4, 0), (8, 1, 2)], ids=["store-hash", "two roots"])
def test_other_shapes_equal_the_model(tmp_path, shape):
    scenario = scenario_of(shape, [("replay", None)], requests=4)
    assert run(tmp_path, scenario) == scenario.expected
