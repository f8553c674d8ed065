"""Following a plan against real cryptography. Only this can make the verdict "forged".

The adversary here holds nothing but what memory was sent, so it cannot lean on a key.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import reduce
from typing import Any

from sidelock.harness.errors import InputError
from sidelock.proofs.forge.attack import ForgeryPlan
from sidelock.proofs.forge.goals import PAD_REUSE, breaks
from sidelock.proofs.forge.knowledge import Recipe
from sidelock.proofs.forge.results import Gain
from sidelock.proofs.schemes import circulant
from sidelock.proofs.schemes.chip import WORD_BITS, AlarmError, ExtendedChip
from sidelock.proofs.schemes.contracts import Data, drive
from sidelock.proofs.schemes.real import HonestMemory, RealChip, Ring, as_int, digest, to_bytes

Build = Callable[[ExtendedChip], Any]


class _StuckError(Exception):
    """The plan cannot go on under these keys."""


class _Attacker(HonestMemory):
    def __init__(self, answers: dict[int, list[Recipe]], rng: random.Random) -> None:
        super().__init__()
        self._answers, self._reads = answers, 0
        self._chosen: defaultdict[int, int] = defaultdict(lambda: rng.getrandbits(WORD_BITS))
        self.seen: list[int] = []
        self.ring: Ring = circulant

    def read(self, place: Hashable, count: int) -> list[int]:
        recipes = self._answers.get(self._reads)
        self._reads += 1
        if recipes is None:
            return super().read(place, count)
        if len(recipes) != count:
            raise _StuckError
        return list(map(self.compute, recipes))

    def write(self, place: Hashable, words: list[int]) -> None:
        self.seen += words
        super().write(place, words)

    def xor_into(self, place: Hashable, words: list[int]) -> None:
        self.seen += words
        super().xor_into(place, words)

    def compute(self, recipe: Recipe) -> int:
        operands = list(map(self.compute, recipe.operands))
        match recipe.operator:
            case "seen" if recipe.number < len(self.seen):
                return self.seen[recipe.number]
            case "chosen":
                return self._chosen[recipe.number]
            case "constant":
                return recipe.number
            case "xor":
                return reduce(int.__xor__, operands)
            case "hash":
                return digest(operands)
            case "product":
                return reduce(self.ring.multiply, operands)
            case "inverse" if self.ring.is_unit(operands[0]):
                return self.ring.invert(operands[0])
        raise _StuckError

    def under_one_pad(self, two_time: list[tuple[int, Recipe]]) -> list[int] | None:
        """The two words, if they differ and were written under the same pad."""
        try:
            words = [self.compute(recipe) for _, recipe in two_time]
            written = [self.compute(Recipe("seen", position)) for position, _ in two_time]
        except _StuckError:
            return None
        pad, other = map(int.__xor__, words, written)
        return words if pad == other != 0 and words[0] != words[1] else None


def replay(build: Build, attack: ForgeryPlan, rng: random.Random) -> Gain | None:
    """What the attack achieved under fresh keys; None if it failed."""
    answers = {n: words for step in attack.steps for n, (_, words) in step.answers.items()}
    inputs = (words for step in attack.steps for words in step.inputs)
    attacker = _Attacker(answers, rng)
    chip = RealChip(attacker, entropy=rng.randbytes)

    def supply(count: int) -> Data:
        return list(map(attacker.compute, next(inputs, [Recipe("constant")] * count)))

    delivery = None
    try:
        driver = drive(build(chip))
        attacker.ring = chip.ring
        for step in attack.steps[1:]:
            delivery = driver.perform(step.operation, supply)
    except (AlarmError, _StuckError):
        delivery = None
    if attack.goal == PAD_REUSE:
        words = attacker.under_one_pad(attack.two_time) if attack.two_time else chip.pad_reuse
        return {"under_one_pad": [_hex([word]) for word in words]} if words else None
    if chip.alarmed or delivery is None or not breaks(attack.goal, delivery, as_int):
        return None
    return {"given": _hex(delivery.data), "due": _hex(delivery.due) if delivery.due else None}


def _hex(words: Data) -> str:
    return to_bytes(words).hex()


def _round_trip(build: Build) -> list[int]:
    """All that memory is sent in a short honest run, under fixed keys."""
    rng = random.Random(0)
    memory = _Attacker({}, rng)
    chip = RealChip(memory, entropy=rng.randbytes)
    with suppress(AlarmError):
        driver = drive(build(chip))
        for operation in driver.round_trip():
            delivery = driver.perform(operation, lambda n: [chip.random() for _ in range(n)])
    if chip.alarmed:
        raise InputError("the scheme raises its alarm although nothing was tampered with")
    if delivery is None or delivery.data != delivery.due:
        raise InputError(f"with no tampering, the scheme breaks its promise: {driver.promise}")
    return memory.seen


def check_it_works(build: Build) -> None:
    """Refuse a scheme that fails with no adversary: finding no attack on it would mean nothing."""
    if _round_trip(build) != _round_trip(build):
        fix = "Keep all state on the instance, and take randomness from chip.random()."
        raise InputError("the scheme does not repeat itself under the same keys", fix=fix)
