"""Random evidence on the toy cipher, and the keys that fit it by brute force."""

from functools import cache

import numpy as np
import toy_cipher

from sidelock.cnf_gen.evidence import Bits, Evidence, Observation, OneOf

CIRCUIT = toy_cipher.build()
KEYS = 1 << toy_cipher.KEY_BITS


@cache
def everything():
    """Each wire's value for every key (rows) and plaintext (columns)."""
    runs = [toy_cipher.wire_values(key, text) for key in range(KEYS) for text in range(256)]
    return {name: np.array([run[name] for run in runs]).reshape(KEYS, 256) for name in runs[0]}


def _value(rng, actual, width):
    ones = (1 << width) - 1
    mask = ones if rng.random() < 0.7 else rng.randint(1, ones)
    if rng.random() < 0.03:
        actual ^= 1 << rng.randrange(width)
    options = {actual & mask, *(rng.getrandbits(width) & mask for _ in range(rng.randint(1, 3)))}
    if rng.random() < 0.2 and len(options) > 1:
        return OneOf(tuple(options), mask)
    return Bits(actual & mask, mask)


def random_evidence(rng):
    key, inner = rng.randrange(KEYS), sorted(set(CIRCUIT.wires) - {"key"})
    observations, earlier, names = [], None, []
    for number in range(1, rng.randint(1, 5) + 1):
        if not names or rng.random() < 0.4:
            names = rng.sample(inner, rng.randint(1, 3))
            names += [name for name in ("plaintext", "ciphertext") if rng.random() < 0.5]
        is_repeat = earlier and rng.random() < 0.15
        run = toy_cipher.wire_values(key, earlier["plaintext"] if is_repeat else rng.randrange(256))
        wires = {name: _value(rng, run[name], len(CIRCUIT.wires[name])) for name in names}
        link = None
        if earlier and rng.random() < 0.12:
            mask = rng.choice([255, 15])
            link = Bits((run["plaintext"] ^ earlier["ciphertext"]) & mask, mask)
        observations.append(Observation(number, wires, link))
        earlier = run
    return Evidence(CIRCUIT, observations)


def fitting_keys(observations):
    table, alive, previous = everything(), np.ones(KEYS, bool), {}
    for observation in observations:
        fits = np.ones((KEYS, 256), bool)
        for name, value in observation.wires.items():
            options = value.options if isinstance(value, OneOf) else [value.value]
            fits &= np.isin(table[name] & value.mask, options)
        if (link := observation.link) and observation.number - 1 in previous:
            keys, texts = np.nonzero(previous[observation.number - 1])
            reachable = np.zeros((KEYS, 256), bool)
            reachable[keys, (table["ciphertext"][keys, texts] ^ link.value) & link.mask] = True
            fits &= reachable[:, np.arange(256) & link.mask]
        previous[observation.number] = fits
        alive &= fits.any(axis=1)
    return [int(key) for key in np.flatnonzero(alive)]
