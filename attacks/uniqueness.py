"""When a key that fits may be called the key without searching on."""

import itertools
import math

from sidelock.attacks.check import Key
from sidelock.attacks.sieve import Sieve
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.evidence import Batch, Evidence
from sidelock.cnf_gen.graph import graph_of

CHANCE_LIMIT_LOG2 = -20


def rival_chance_log2(evidence: Evidence) -> float:
    """log2 of the expected number of wrong keys that fit the plaintext/ciphertext pairs.

    Only distinct, complete pairs count: a leak can hold for many related keys.
    """
    circuit = evidence.circuit
    if not circuit.block_cipher:
        return math.inf
    width = len(circuit.wires[CIPHERTEXT])
    plaintexts = {
        observation.full_value(PLAINTEXT, len(circuit.wires[PLAINTEXT]))
        for observation in evidence.observations
        if observation.full_value(CIPHERTEXT, width) is not None
    } - {None}
    choices = (max(1, (1 << width) - taken) for taken in range(min(len(plaintexts), 64)))
    return len(circuit.key_variables) - sum(map(math.log2, choices))


def has_close_rival(evidence: Evidence, batches: list[Batch], key: Key) -> bool:
    """Whether a key one or two bits away may fit too.

    Equivalent keys escape any count of pairs. 3DES has them: where its first two keys are
    equal they cancel, and flipping the same bit of both changes no ciphertext.
    """
    flips = list(itertools.combinations_with_replacement(key, 2))
    ones = (1 << len(flips)) - 1
    marks = {variable: bytearray(b"0" * len(flips)) for variable in key}
    for lane, pair in enumerate(flips):
        for variable in pair:
            marks[variable][lane] = ord("1")
    slices = {variable: int(marks[variable], 2) ^ bit * ones for variable, bit in key.items()}
    sieve = Sieve(graph_of(evidence.circuit), batches, set())
    return bool(sieve.survivors({}, slices, ones, ones))
