"""SM4 (GB/T 32907-2016), as a cipher of your own. The wires have the standard's names.

Round i computes the word X(i+4) from the four before it and the round key rk(i). Five words in a
row therefore give a round key, and eight give the key:

    sidelock leak examples/sm4.py --wires X12,X13,X14,X15,X16,X17,X18,X19 -o sm4.json
    sidelock recover sm4.json --cipher examples/sm4.py
"""

import sidelock

ROUNDS = 32
FK = (0xA3B1BAC6, 0x56AA3350, 0x677D9197, 0xB27022DC)
_SBOX = (
    "d690e9fecce13db716b614c228fb2c052b679a762abe04c3aa44132649860699"
    "9c4250f491ef987a33540b43edcfac62e4b31ca9c908e89580df94fa758f3fa6"
    "4707a7fcf37317ba83593c19e6854fa8686b81b27164da8bf8eb0f4b70569d35"
    "1e240e5e6358d1a225227c3b01217887d40046579fd327524c3602e7a0c4c89e"
    "eabf8ad240c738b5a3f7f2cef96115a1e0ae5da49b341a55ad933230f58cb1e3"
    "1df6e22e8266ca60c02923ab0d534e6fd5db3745defd8e2f03ff6a726d6c5b51"
    "8d1baf92bbddbc7f11d95c411f105ad80ac13188a5cd7bbd2d74d012b8e5b4b0"
    "8969974a0c96777e65b9f109c56ec68418f07dec3adc4d2079ee5f3ed7cb3948"
)
SBOX = sidelock.Table(inputs=8, outputs=8, values=tuple(bytes.fromhex(_SBOX)))


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & 0xFFFFFFFF


def _mix(b: int) -> int:
    """The standard's L."""
    return b ^ _rotated(b, 2) ^ _rotated(b, 10) ^ _rotated(b, 18) ^ _rotated(b, 24)


def _mix_key(b: int) -> int:
    """The standard's L'."""
    return b ^ _rotated(b, 13) ^ _rotated(b, 23)


def cipher() -> sidelock.Circuit:
    builder = sidelock.CircuitBuilder("sm4")
    key, plaintext = builder.input("key", 128), builder.input("plaintext", 128)
    k = [builder.xor(key[32 * i : 32 * i + 32], builder.constant(FK[i], 32)) for i in range(4)]
    x = [builder.name(f"X{i}", plaintext[32 * i : 32 * i + 32]) for i in range(4)]
    for i in range(ROUNDS):
        builder.round = i + 1
        ck = builder.constant(int.from_bytes(7 * (4 * i + j) % 256 for j in range(4)), 32)
        mixed = builder.linear(_mix_key, builder.lookup(SBOX, builder.xor(*k[-3:], ck)))
        k.append(builder.name(f"rk{i}", builder.xor(k[-4], mixed)))

        entering = builder.name(f"Sin{i}", builder.xor(*x[-3:], k[-1]))
        mixed = builder.linear(_mix, builder.name(f"Sout{i}", builder.lookup(SBOX, entering)))
        x.append(builder.name(f"X{i + 4}", builder.xor(x[-4], mixed), state=True))
    builder.round = ROUNDS + 1
    builder.name("ciphertext", x[-1] + x[-2] + x[-3] + x[-4])
    return builder.build(block_cipher=True)
