"""A cipher of your own: PRESENT-80 (Bogdanov et al., CHES 2007), in one file.

sidelock calls cipher() wherever this file's path stands for a cipher's name:

    sidelock leak examples/present.py --wires r10.state,r12.state --observations 6 -o present.json
    sidelock recover present.json --cipher examples/present.py
    sidelock enabling-sets examples/present.py --wires r10.state,r11.state,r12.state

Or run it, to do the first two from Python.
"""

import tempfile
from pathlib import Path

import sidelock

ROUNDS = 31
SBOX = sidelock.Table(inputs=4, outputs=4, values=tuple(int(d, 16) for d in "c56b90ad3ef84712"))


def cipher() -> sidelock.Circuit:
    builder = sidelock.CircuitBuilder("present80")
    register = builder.input("key", 80)
    state = builder.input("plaintext", 64)
    for number in range(1, ROUNDS + 1):
        builder.round = number
        builder.name(f"r{number}.state", state, state=True)
        state = builder.xor(state, builder.name(f"r{number}.key", register[:64]))
        state = builder.name(f"r{number}.s_box", builder.lookup(SBOX, state))
        # A word is a tuple of signals, so a permutation is just indexing.
        state = tuple(state[4 * (bit % 16) + bit // 16] for bit in range(64))

        register = register[61:] + register[:61]
        counted = builder.xor(register[60:65], builder.constant(number, 5))
        register = builder.lookup(SBOX, register[:4]) + register[4:60] + counted + register[65:]
    builder.round = ROUNDS + 1
    builder.name("ciphertext", builder.xor(state, builder.name("r32.key", register[:64])))
    return builder.build(block_cipher=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        leaks = Path(folder) / "present.json"
        made = sidelock.leak(__file__, leaks, wires=["r10.state", "r12.state"], observations=6)
        found = sidelock.recover(leaks, cipher=__file__)
    print(f"simulated with {made.key}; {found.status}: {found.key}")
