"""Random inexact evidence on the toy cipher, and every key's likelihood by brute force."""

import numpy as np
import toy_cipher
from toy_evidence import CIRCUIT, KEYS, everything

from sidelock.cnf_gen.evidence import (
    Bits,
    Evidence,
    Noisy,
    Observation,
    OneOf,
    WeightRange,
    Weights,
)

INNER = sorted(set(CIRCUIT.wires) - {"plaintext", "ciphertext"})
_ONES = np.array([value.bit_count() for value in range(KEYS)])


def flipped(rng, actual, width, rates, stated=None):
    errors = sum(1 << at for at in range(width) if rng.random() < rates[actual >> at & 1])
    return Noisy(actual ^ errors, (1 << width) - 1, stated or rates)


def weighed(rng, actual, width):
    mask, slack = min(255, (1 << width) - 1), rng.choice([0, 0, 1])
    seen = (actual & mask).bit_count() + rng.randint(-slack, slack)
    if rng.random() < 0.02:
        seen = rng.randint(0, mask.bit_count())
    return Weights((WeightRange(mask, max(0, seen - slack), min(mask.bit_count(), seen + slack)),))


def _exact(rng, actual, width):
    mask = rng.randint(1, (1 << width) - 1)
    if rng.random() < 0.5 and (other := rng.getrandbits(width) & mask) != actual & mask:
        return OneOf((actual & mask, other), mask)
    return Bits(actual & mask, mask)


def toy_leaks(rng, blur, count, texts, names, exact=()):
    """The evidence and its key. `blur(actual, width)` gives an inexact value."""
    key, observations = rng.randrange(KEYS), []
    for number in range(1, count + 1):
        run = toy_cipher.wire_values(key, rng.randrange(256))
        wires = {name: Bits(run[name], 255) for name in texts}
        wires |= {name: _exact(rng, run[name], len(CIRCUIT.wires[name])) for name in exact}
        inexact = {name: blur(run[name], len(CIRCUIT.wires[name])) for name in names}
        observations.append(Observation(number, wires, inexact=inexact))
    return Evidence(CIRCUIT, observations), key


def _chance(value, actual):
    if isinstance(value, Weights):
        fits = [
            (low <= _ONES[actual & m]) & (_ONES[actual & m] <= high)
            for m, low, high in value.ranges
        ]
        return np.all(fits, axis=0)
    if not isinstance(value, Noisy):
        options = value.options if isinstance(value, OneOf) else [value.value]
        return np.isin(actual & value.mask, options)
    chance, zeros, ones = 1.0, value.mask & ~actual, value.mask & actual
    for rate, true, read in zip(
        value.flip, (zeros, ones), (~value.value, value.value), strict=True
    ):
        chance = chance * (1 - rate) ** _ONES[true & read] * rate ** _ONES[true & ~read]
    return chance


def likelihoods(observations):
    """Of each key, with an unknown plaintext taken as uniform."""
    total = np.ones(KEYS)
    for observation in observations:
        rows, texts = slice(None), slice(None)
        for name in ("plaintext", "ciphertext"):
            if (known := observation.full_value(name, 8)) is not None:
                rows, texts = np.nonzero(everything()[name] == known)
        chance = 1.0
        for name, value in (observation.wires | observation.inexact).items():
            chance = chance * _chance(value, np.arange(KEYS))[everything()[name][rows, texts]]
        total *= chance.reshape(KEYS, -1).sum(axis=1)
        total /= total.max() or 1
    return total
