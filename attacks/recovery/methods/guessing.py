"""Choosing key bits to try in every combination: a segment's remainder, or a subcircuit's few."""

import math
from dataclasses import replace

from sidelock.attacks.recovery.methods import BORDERLINE, EASY, SMALL_BITS, hardness_of
from sidelock.attacks.recovery.methods.product import Product, product, variables_of
from sidelock.attacks.recovery.methods.solving import MAX_SPAN, subcircuits_within
from sidelock.attacks.recovery.planning.knowledge import Knowledge

ENUMERATION_BITS = 31  # a minute; a solver is slower still on such a remainder
_LAST_BITS = 44  # days of one core
BLIND_BITS = 12  # guesses that nothing checks, each followed by the rest of the attack
_SOLVER_CALL_BITS = 8  # one solution from a solver costs about as much as 2^8 simulated keys
_SOLVED_BITS = 20  # a solver gets through this many in a second, even if it must try them all


def small_guess(knowledge: Knowledge) -> Product | None:
    bases = [basis for s in knowledge.graph.segments if (basis := knowledge.basis(s))]
    if sum(map(len, bases)) <= SMALL_BITS:
        return product((), sum(bases, ()), 0.0)
    for basis in bases:
        if len(basis) <= SMALL_BITS and knowledge.checked_bits(basis) >= len(basis):
            return product((), basis, 0.0)
    return None


def short_enumeration(knowledge: Knowledge) -> Product | None:
    return enumeration(knowledge, ENUMERATION_BITS)


def long_enumeration(knowledge: Knowledge) -> Product | None:
    return enumeration(knowledge, _LAST_BITS)


def enumeration(knowledge: Knowledge, most_bits: float) -> Product | None:
    """Finish a segment of the key by trying all that its easy components leave."""
    easy = knowledge.components(subcircuits_within(knowledge, MAX_SPAN, EASY))
    segments = [segment for segment in knowledge.graph.segments if knowledge.basis(segment)]
    options = []
    for segment in segments:
        inside = tuple(c for c in easy if c.subcircuits and c.variables[0] in segment)
        for components in dict.fromkeys([(), inside]):
            guessed = knowledge.basis(segment, variables_of(components))
            surpluses = [max(0.0, component.surplus) for component in components]
            bits = sum(surpluses) + len(guessed)
            work = max([bits, *(surplus + _SOLVER_CALL_BITS for surplus in surpluses)])
            if work > most_bits:
                continue
            hardness = max([hardness_of(work), *(component.hardness for component in components)])
            move = product(components, guessed, hardness, work_log2=work)
            spent = sum(component.information for component in components)
            if len(segments) == 1 or knowledge.checked_bits(move.variables) >= spent + bits:
                options.append(((0.0, 0.0, work), move))
            elif bits <= BLIND_BITS:
                from sidelock.attacks.recovery.planning.planner import estimate

                later = estimate(knowledge.after(move.variables))
                move = product(components, guessed, 0.0, blind_bits=bits)
                if later.hardness < math.inf:
                    options.append(((1 + later.hardness, later.blind_bits, work), move))
    return min(options, key=lambda option: option[0])[1] if options else None


def narrow_subcircuit(knowledge: Knowledge) -> Product | None:
    return _narrowest(knowledge, ENUMERATION_BITS)


def wider_subcircuit(knowledge: Knowledge) -> Product | None:
    return _narrowest(knowledge, _LAST_BITS)


def _narrowest(knowledge: Knowledge, most_bits: int) -> Product | None:
    """However hard for its information, a subcircuit is no harder than trying its key bits.

    A parity bit after two rounds of tables is such a leak.
    """
    hard = (p for p in subcircuits_within(knowledge, MAX_SPAN, math.inf) if p.hardness > BORDERLINE)
    narrow = [each for each in hard if len(each.key_variables) <= most_bits]
    for subcircuit in sorted(narrow, key=lambda each: len(each.key_variables)):
        component = next(each for each in knowledge.components([subcircuit]) if each.subcircuits)
        if component.surplus > 0:
            continue
        guessed = tuple(sorted(subcircuit.key_variables))
        if (bits := len(guessed)) <= _SOLVED_BITS:
            return product([component], (), EASY)
        if knowledge.checked_bits(guessed) < bits:  # unknown data is in the way
            return product([component], (), BORDERLINE)
        move = product((), guessed, hardness_of(bits), work_log2=bits)
        return replace(move, subcircuits=(subcircuit,))
    return None
