"""toeplitz and signed_data with real AES, against their models on `cryptography`'s AES and CMAC."""

import random
from collections import defaultdict

import pytest
from cryptography.hazmat.primitives.ciphers import algorithms
from cryptography.hazmat.primitives.cmac import CMAC
from rtl_props.benches import simulate

from sidelock.proofs.schemes.catalogue import CATALOGUE
from sidelock.proofs.schemes.chip import AlarmError, join
from sidelock.proofs.schemes.real import RealChip, to_bytes

REGIONS = {"data": 0, "tag": 1, "signature": 1, "sequence numbers": 2, "page root": 3}
REGIONS["used bits"] = 4
KEYS = {"toeplitz": ["data"], "toeplitz-repaired": ["data", "epoch"]}


class CmacChip(RealChip):
    def mac(self, key, *words):
        cmac = CMAC(algorithms.AES(self._key(key)))
        cmac.update(to_bytes(words))
        return int.from_bytes(cmac.finalize())


class Traffic:
    """Drives the model, and is its memory. Records the bench's stimulus and what it must print."""

    def __init__(self, name, settings):
        self.name, self.settings, self.rng = name, settings, random.Random(name)
        self.words = settings.get("words", 4 if settings.get("double") else 2)
        self.stimulus, self.expected = [], []

    def run(self, honest, requests):
        """From a reset to the alarm. After `honest` requests, one read in five is tampered with."""
        keys = {
            key: self.rng.randbytes(16) for key in KEYS.get(self.name, ("key1", "key2", "key3"))
        }
        self.stimulus.append(f"K {b''.join(keys.values()).hex()} 0")
        self.history = defaultdict(list)
        model = CATALOGUE[self.name].build(CmacChip(self, keys, self.entropy), **self.settings)
        lines = [self.rng.randrange(model.lines) ^ low for _ in range(2) for low in (0, 1)]
        try:
            for request in range(requests):
                self.tampers, line = request >= honest, self.rng.choice(lines)
                if self.rng.random() < 0.6:
                    data = [self.rng.getrandbits(128) for _ in range(self.words)]
                    self.stimulus.append(f"W {line:x} {join(data):x}")
                    model.store(line, data)
                else:
                    self.stimulus.append(f"R {line:x} 0")
                    data = model.load(line)
                    self.expected.append(("data", join(data)))
        except AlarmError:
            self.stimulus.append("R 0 0")
            self.expected += [("alarm",)] * 2

    def entropy(self, size):
        value = self.rng.randbytes(size)
        self.stimulus.append(f"E {value.hex()} 0")
        return value

    def read(self, place, count):
        words = list(self.history[place][-1])
        if self.tampers and self.rng.random() < 0.2:
            others = [old[-1] for other, old in self.history.items() if other[0] == place[0]]
            spoofed = [*words[:-1], words[-1] ^ 1 << self.rng.randrange(128)]
            words = self.rng.choice([spoofed, *map(self.rng.choice, (others, self.history[place]))])
        self._access(place, [0] * count, is_write=0)
        self.stimulus += (f"M {word:x} 0" for word in words)
        return words

    def write(self, place, words):
        self.history[place].append(list(words))
        self._access(place, words, is_write=1)

    def _access(self, place, words, is_write):
        first = REGIONS[place[0]] * self.settings["lines"] * self.words + place[1] * len(words)
        self.expected += (("access", is_write, at, word) for at, word in enumerate(words, first))


PAGED = {"lines": 16, "page_lines": 4, "numbers_per_word": 2, "number_bits": 16}
OVERFLOWING = {"lines": 8, "page_lines": 8, "numbers_per_word": 4, "number_bits": 1}


@pytest.mark.parametrize(
    ("name", "settings", "honest"),
    [
        ("toeplitz", {"lines": 4, "words": 2, "group": 2}, 4),
        ("toeplitz-repaired", {"lines": 4, "words": 1, "group": 4, "epoch_bits": 3}, 4),
        ("signed-data", PAGED | {"lines": 4, "page_lines": 2}, 4),
        ("signed-data-repaired", OVERFLOWING | {"encrypted": True, "double": True}, 12),
    ],
)
def test_the_rtl_equals_the_model_under_tampering(tmp_path, name, settings, honest):
    traffic = Traffic(name, settings)
    traffic.run(honest, requests=60)
    traffic.run(1, requests=60)
    assert {event[0] for event in traffic.expected} == {"access", "data", "alarm"}
    parameters = {key.upper(): int(value) for key, value in settings.items() if key != "double"}
    parameters |= {"SIGNED": int("signed" in name), "REPAIRED": int("repaired" in name)}
    parameters |= {"WORDS": traffic.words}
    designs = ["toeplitz", "signed_data"]
    found = simulate(tmp_path, "word_engine_bench", designs, traffic.stimulus, **parameters)
    assert found == traffic.expected
