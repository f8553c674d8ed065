"""From a solution of a run's equations to a plan that a real adversary can follow."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from sidelock.proofs.forge.adversary import AdversaryChip
from sidelock.proofs.forge.ciphertexts import Ciphertext
from sidelock.proofs.forge.knowledge import AdversaryKnowledge, Recipe
from sidelock.proofs.forge.results import AttackStep
from sidelock.proofs.schemes.contracts import Operation
from sidelock.proofs.schemes.symbolic import Input, Read, Write
from sidelock.proofs.schemes.terms import Kind, Substitution, Term

START_UP = Operation("start-up")


@dataclass
class AdversaryMove:
    operation: Operation
    inputs: list[list[Recipe]] = field(default_factory=list)
    answers: dict[int, tuple[Hashable, list[Recipe]]] = field(default_factory=dict)
    """For each read that is tampered with, by its number in the run: its place and words."""
    writes: list[Write] = field(default_factory=list)


@dataclass
class ForgeryPlan:
    goal: str
    steps: list[AdversaryMove]
    """The first is the scheme's start-up."""
    two_time: list[tuple[int, Recipe]] = field(default_factory=list)
    """For an undeclared pad: two positions among the words written, and what each hides."""

    @property
    def effort(self) -> tuple[bool, int, int]:
        """An order among attacks of one length. A quotient may fail to exist, so it comes last."""
        answers = [words for step in self.steps for _, words in step.answers.values()]
        parts = [part for words in answers for word in words for part in word.walk()]
        return any(part.operator == "product" for part in parts), len(answers), len(parts)

    def described(self) -> list[AttackStep]:
        names = _Names(self.steps)
        return [
            {
                "step": number,
                "operation": step.operation.name,
                "target": step.operation.target,
                "call": names.call(step),
                "tampering": [
                    {"place": place_name(place), "answer": names.words(words)}
                    for place, words in step.answers.values()
                ],
                "writes": [place_name(write.place) for write in step.writes],
            }
            for number, step in enumerate(self.steps)
            if number or step.answers or step.writes
        ]


def plan_attack(
    goal: str,
    chip: AdversaryChip,
    starts: Sequence[tuple[int, Operation]],
    values: Substitution,
    succeeds: Callable[[Substitution], bool],
    two_time: Sequence[Ciphertext] = (),
) -> ForgeryPlan | None:
    """`starts` has each operation with its first event. None if some answer cannot be built."""
    values = _tamper_least(chip, values, succeeds)
    steps, reads = [AdversaryMove(START_UP)], count()
    for time, event in enumerate(chip.events):
        steps += (AdversaryMove(operation) for start, operation in starts if start == time)
        if isinstance(event, Write):
            steps[-1].writes.append(event)
        if not isinstance(event, Input | Read):
            continue
        words = list(map(values, event.words))
        if isinstance(event, Read):
            number = next(reads)
            if words == list(map(values, event.stored)):
                continue
        recipes = _recipes(words, chip.solver.seen_before(time, values), steps, values)
        if recipes is None:
            return None
        if isinstance(event, Read):
            steps[-1].answers[number] = (event.place, recipes)
        else:
            steps[-1].inputs.append(recipes)
    steps += (AdversaryMove(operation) for _, operation in starts[len(steps) - 1 :])
    seen = chip.solver.seen_before(len(chip.events), values)
    hidden = _recipes([values(each.word ^ each.known) for each in two_time], seen, steps, values)
    if hidden is None:
        return None
    positions = (each.position for each in two_time)
    return ForgeryPlan(goal, steps, list(zip(positions, hidden, strict=True)))


def _tamper_least(
    chip: AdversaryChip, values: Substitution, succeeds: Callable[[Substitution], bool]
) -> Substitution:
    """Leave each read honest that the attack can do without, the program's data staying as is."""
    inputs = [word for event in chip.events if isinstance(event, Input) for word in event.words]
    data = list(map(values, inputs))
    for event in chip.events:
        if isinstance(event, Read):
            for word, stored in zip(event.words, event.stored, strict=True):
                for honest in chip.solver.solve(values, word ^ stored):
                    if succeeds(honest) and list(map(honest, inputs)) == data:
                        values = honest
                        break
    return values


def _recipes(
    words: list[Term], seen: list[Term], steps: list[AdversaryMove], values: Substitution
) -> list[Recipe] | None:
    first = 0
    is_copied = any(atom.kind is not Kind.VARIABLE for word in words for atom in word.atoms)
    for write in (write for step in steps for write in step.writes):
        if is_copied and list(map(values, write.words)) == words:
            return [Recipe("seen", first + at) for at in range(len(words))]
        first += len(write.words)
    # What is still a variable is free, so the adversary may settle it before the run.
    knowledge = AdversaryKnowledge(seen, float("inf"))
    recipes = [recipe for word in words if (recipe := knowledge.recipe(word))]
    return recipes if len(recipes) == len(words) else None


def place_name(place: Hashable) -> str:
    return " ".join(map(str, place)) if type(place) is tuple else str(place)


class _Names:
    """<tag 0 @2> is what step 2 wrote at that place; x1, x2, ... are any distinct words."""

    def __init__(self, steps: list[AdversaryMove]) -> None:
        self._chosen: dict[int, str] = {}
        self._seen = list(self._written(steps))

    @staticmethod
    def _written(steps: list[AdversaryMove]) -> Iterator[tuple[str, int, int]]:
        for number, step in enumerate(steps):
            places = [write.place for write in step.writes]
            for at, write in enumerate(step.writes):
                again = "'" * places[:at].count(write.place)
                name = f"<{place_name(write.place)} @{number}{again}>"
                yield from ((name, word, len(write.words)) for word in range(len(write.words)))

    def call(self, step: AdversaryMove) -> str:
        name, target = step.operation
        arguments = [] if target is None else [str(target)]
        arguments += map(self.words, step.inputs)
        return name if step.operation is START_UP else f"{name}({', '.join(arguments)})"

    def words(self, recipes: list[Recipe]) -> str:
        if recipes and all(recipe.operator == "seen" for recipe in recipes):
            origins = [self._seen[recipe.number] for recipe in recipes]
            name, _, length = origins[0]
            if origins == [(name, word, length) for word in range(length)]:
                return name
        shown = ", ".join(map(self._word, recipes))
        return shown if len(recipes) == 1 else f"[{shown}]"

    def _word(self, recipe: Recipe) -> str:
        operator, number, operands = recipe
        if operator == "seen":
            name, word, length = self._seen[number]
            return name if length == 1 else f"{name}[{word}]"
        if operator == "chosen":
            return self._chosen.setdefault(number, f"x{len(self._chosen) + 1}")
        if operator == "constant":
            return str(number) if number < 10 else hex(number)
        parts = list(map(self._word, operands))
        if operator == "hash":
            return f"hash({', '.join(parts)})"
        if operator == "xor":
            return " ^ ".join(parts)
        parts = [
            f"({p})" if o.operator == "xor" else p for p, o in zip(parts, operands, strict=True)
        ]
        return f"/ {parts[0]}" if operator == "inverse" else " * ".join(parts).replace("* /", "/")
