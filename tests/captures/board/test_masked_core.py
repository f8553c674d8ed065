"""The masked AES core and its mutants on the simulated board, under a plain Welch's test."""

import numpy as np
import pytest
from captures.board.test_capture import KEY, assert_pairs_are_right, capture, load
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from rtl_props.test_block_ciphers import AES_FILES, known_answers

from sidelock.captures.board.settings import Settings
from sidelock.captures.board.simulated.core import core_of
from sidelock.harness.errors import InputError

THRESHOLD = 5.0


def core(**chosen):
    return core_of(Settings(board="sim", traces=1, core="masked-aes", **chosen).checked())


def rows(texts):
    return np.array([list(bytes.fromhex(text)) for text in texts], np.uint8)


def greatest_t(core, count):
    """At orders 1 and 2, for the key as the fixed block."""
    rng, keys = np.random.default_rng(1), np.tile(rows([KEY]), (count, 1))
    groups, cipher = [], Cipher(algorithms.AES(bytes.fromhex(KEY)), modes.ECB())
    for texts in (keys, rng.integers(256, size=keys.shape, dtype=np.uint8)):
        ciphertexts, toggles = core.encrypt(keys, texts, rng)
        assert ciphertexts.tobytes() == cipher.encryptor().update(texts.tobytes())
        groups.append(toggles + rng.standard_normal(toggles.shape))
    return [
        np.max(np.abs(a.mean(0) - b.mean(0)) / np.sqrt((a.var(0) + b.var(0)) / count))
        for a, b in (groups, [(group - group.mean(0)) ** 2 for group in groups])
    ]


def test_the_gates_give_nists_answers_in_51_cycles():
    keys, texts, expected = map(rows, zip(*known_answers(AES_FILES, 32), strict=True))
    assert (core().encrypt(keys, texts, np.random.default_rng(0))[0] == expected).all()
    assert core().cycles == 1 + 1 + 51  # after those of the reset and the start


def test_it_leaks_at_order_2_only():
    first, second = greatest_t(core(), 4096)
    assert first < THRESHOLD < second


@pytest.mark.slow
@pytest.mark.parametrize(
    "mutant", ["register-removed", "mask-reused", "shares-multiplexed", "share-overwritten"]
)
def test_each_mutant_encrypts_and_leaks_at_order_1(mutant):
    assert greatest_t(core(mutant=mutant), 512)[0] > THRESHOLD


@pytest.mark.slow
def test_only_glitches_show_a_removed_register():
    assert greatest_t(core(mutant="register-removed", glitches=False), 4096)[0] < THRESHOLD


@pytest.mark.slow
def test_a_capture_says_that_its_randomness_was_off(workdir):
    made = capture(core="masked-aes", randomness=False, plan="fixed-fixed", noise=0, key=KEY)
    arrays, metadata = load()
    assert_pairs_are_right(arrays, KEY)
    assert len(np.unique(arrays["traces"], axis=0)) == 1
    assert (metadata["randomness"], metadata["glitches"]) == (False, True)
    assert "its randomness off" in made.report.read_text()


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"core": "aes", "randomness": False}, "no shares and no random ports"),
        ({"core": "masked-aes", "mutant": "typo"}, "It has register-removed, mask-reused"),
        ({"core": "cipher.py", "glitches": True}, "only for RTL"),
        ({"firmware": ["a.c"], "call": "f(key,in,out)", "mutant": "x"}, "only for RTL"),
        ({"board": "husky", "randomness": False}, "no meaning for `board` husky"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(chosen, message):
    with pytest.raises(InputError, match=message):
        Settings(**{"board": "sim", "traces": 1} | chosen).checked()
