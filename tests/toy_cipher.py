"""A cipher small enough to try every key: as a circuit, and as plain Python.

It has each kind of node, a key schedule, and a table with no inverse.
"""

from sidelock import CircuitBuilder, Table

KEY_BITS, ROUNDS = 10, 4
BIJECTION = (12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2)
SQUEEZE = (0, 3, 1, 1, 2, 0, 3, 3, 1, 2, 0, 0, 3, 1, 2, 1)


def mix(x):
    return (x ^ x << 1 ^ x >> 3 ^ x << 2 ^ x >> 2) & 15


def build(block_cipher=False):
    builder = CircuitBuilder("toy")
    key, text = builder.input("key", KEY_BITS), builder.input("plaintext", 8)
    left, right = text[:4], text[4:]
    for n in range(1, ROUNDS + 1):
        builder.round = n
        builder.name(f"s{n}", left + right, state=True)
        key = builder.lookup(Table(4, 4, BIJECTION), key[3:7]) + key[7:] + builder.invert(key[:3])
        mixed = builder.xor(right, builder.name(f"k{n}", builder.xor(key[:4], key[6:])))
        if n % 2:
            f = builder.linear(mix, builder.lookup(Table(4, 4, BIJECTION), mixed))
        else:
            f = builder.lookup(Table(4, 2, SQUEEZE), mixed) + builder.and_(mixed[:2], mixed[2:])
        left, right = right, builder.xor(left, builder.name(f"f{n}", f))
    builder.round += 1
    builder.name("ciphertext", left + right)
    return builder.build(block_cipher=block_cipher)


def wire_values(key, plaintext):
    values = {"key": key, "plaintext": plaintext}
    left, right = divmod(plaintext, 16)
    for n in range(1, ROUNDS + 1):
        values[f"s{n}"] = left << 4 | right
        key = BIJECTION[key >> 3 & 15] << 6 | (key & 7) << 3 | key >> 7 ^ 7
        values[f"k{n}"] = key >> 6 ^ key & 15
        x = right ^ values[f"k{n}"]
        values[f"f{n}"] = mix(BIJECTION[x]) if n % 2 else SQUEEZE[x] << 2 | x >> 2 & x & 3
        left, right = right, left ^ values[f"f{n}"]
    return values | {"ciphertext": left << 4 | right}
