"""The solver against equations with a planted solution, which it must not lose."""

import random

import pytest

from sidelock.proofs.forge.knowledge import AdversaryKnowledge
from sidelock.proofs.forge.solver import Unifier
from sidelock.proofs.schemes.terms import ZERO, Kind, Substitution, Term, apply, term_of, variable

FUNCTIONS = [(Kind.SECRET, ("f",), 1), (Kind.SECRET, ("g",), 2), (Kind.HASH, ("h",), 1)]


def some_xor(rng, terms):
    total = ZERO
    for term in rng.sample(terms, min(len(terms), rng.choice([1, 1, 2, 3]))):
        total ^= term
    return total


def some_call(rng, terms):
    kind, name, arity = rng.choice(FUNCTIONS)
    return apply(kind, name, [some_xor(rng, terms) for _ in range(arity)])


def planted_run(rng):
    """A chip's writes and reads, with answers that an adversary really could give."""
    solver, answers = Unifier(gaps := set(), max_steps=200), {}
    inside = [Term(constant=1), apply(Kind.SECRET, ("key",), [])]
    known = [Term(constant=1), Term(constant=2)]
    for time in range(rng.randrange(4, 10)):
        inside.append(some_call(rng, inside))
        if rng.random() < 0.5:
            solver.seen.append((time, some_xor(rng, inside)))
            known.append(Substitution(answers)(solver.seen[-1][1]))
        else:
            known.append(apply(Kind.HASH, ("h",), [some_xor(rng, known)]))
            inside.append(variable(time, "read", 0))
            answers[inside[-1].lone_atom] = some_xor(rng, known)
    return solver, gaps, answers, inside


def disguised(rng, term, answers):
    """An equal term under the answers, with some of the variables filled in."""
    result = Term(constant=term.constant)
    for atom in sorted(term.atoms):
        if atom.kind is Kind.VARIABLE:
            result ^= answers[atom] if rng.random() < 0.7 else term_of(atom)
        else:
            result ^= apply(
                atom.kind, atom.name, [disguised(rng, a, answers) for a in atom.arguments]
            )
    if answers and rng.random() < 0.2:
        unknown = rng.choice(list(answers))
        result ^= term_of(unknown) ^ answers[unknown]
    return result


def check_planted(seed):
    """Whether the solver claimed to be exhaustive."""
    rng = random.Random(seed)
    solver, gaps, answers, inside = planted_run(rng)
    solutions, equations = [Substitution()], []
    for _ in range(2):
        term = some_xor(rng, inside) ^ some_call(rng, inside)
        equations.append(term ^ disguised(rng, term, answers))
        solutions = [new for old in solutions for new in solver.solve(old, equations[-1])]
    for values in solutions:
        assert all(values(equation) == ZERO for equation in equations)
        for unknown in answers:
            knowledge = AdversaryKnowledge(
                solver.seen_before(unknown.time, values), unknown.time + 0.01
            )
            assert knowledge.derives(values(term_of(unknown)))
    return gaps, any(is_instance(values, answers) for values in solutions)


def is_instance(values, answers):
    """Whether the answers satisfy a solution, for some arguments of the hashes it computes."""
    planted, matcher = Substitution(answers), Unifier(set(), max_steps=200)
    equations = [planted(values(term_of(unknown))) ^ answer for unknown, answer in answers.items()]
    ground = {atom for term in equations for atom in atoms_in(term) if not atom.variables}
    matcher.seen = [(-9, term_of(atom)) for atom in sorted(ground)]
    matches = [Substitution()]
    for equation in equations:
        matches = [new for old in matches for new in matcher.solve(old, equation)]
    return bool(matches)


def atoms_in(term):
    for atom in term.atoms:
        yield atom
        for argument in atom.arguments:
            yield from atoms_in(argument)


@pytest.mark.parametrize("batch", range(3))
def test_a_planted_solution_is_never_lost_in_silence(batch):
    outcomes = [check_planted(seed) for seed in range(100 * batch, 100 * batch + 100)]
    assert all(found or gaps for gaps, found in outcomes)
    assert sum(not gaps for gaps, _ in outcomes) >= 90


def test_an_answer_cannot_use_what_is_written_later():
    secret = apply(Kind.SECRET, ("key",), [])
    solver = Unifier(set())
    solver.seen.append((5, secret))
    assert not list(solver.solve(Substitution(), variable(4, "read", 0) ^ secret))
    assert list(solver.solve(Substitution(), variable(6, "read", 0) ^ secret))


def test_a_hash_has_no_fixed_point():
    unknown, gaps = variable(1, "read", 0), set()
    equation = unknown ^ apply(Kind.HASH, ("h",), [unknown])
    assert not list(Unifier(gaps).solve(Substitution(), equation))
    assert not gaps
