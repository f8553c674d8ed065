"""The compiled loops of the linear attack."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.harness.compiled import kernel

Array = NDArray[Any]

MOST_OUTER = 4
_LOOKAHEAD = 24
_NODES = 1 << 22


@kernel
def search_trails(
    layer: Array,
    is_outer: Array,
    free_count: Array,
    free_effects: Array,
    choice_count: Array,
    choices: Array,
    costs: Array,
    input_effects: Array,
    bounds: Array,
    most_cost: float,
    most_active: int,
    found: Array,
    found_costs: Array,
) -> int:
    """Depth first, on the arrays that trails.py lays out. Returns the number of trails.

    Each depth of the stack is one table that may be active: which of its free masks is being
    tried, and which of the input masks for it.
    """
    tables, words = len(layer), free_effects.shape[2]
    states = np.zeros((tables + 1, words), np.uint64)
    masks = states.view(np.uint8)
    frees = free_effects.view(np.uint8)
    level = np.zeros(tables + 1, np.int64)
    free, choice, outer, active = level.copy(), level.copy(), level.copy(), level.copy()
    spent, others = np.zeros(tables + 1), np.zeros(tables + 1)
    depth, count, nodes = 0, 0, _NODES
    while depth >= 0 and nodes > 0 and count < len(found):
        at = level[depth]
        if free[depth] == free_count[at]:
            depth -= 1
            continue
        mask = masks[depth, at] ^ frees[at, free[depth], at]
        index = choice[depth]
        is_active = mask != 0
        if index == choice_count[at, mask] or (
            spent[depth] + others[depth] + costs[at, mask, index] > most_cost
        ):
            free[depth] += 1
            choice[depth] = 0
            continue
        choice[depth] += 1
        nodes -= 1
        cost = spent[depth] + costs[at, mask, index]
        outers = outer[depth] + (is_active and is_outer[at])
        actives = active[depth] + (is_active and (free[depth] > 0 or not is_outer[at]))
        if actives > most_active or outers > MOST_OUTER:
            choice[depth] = choice_count[at, mask]
            continue
        for word in range(words):
            change = free_effects[at, free[depth], word]
            change ^= input_effects[at, choices[at, mask, index], word]
            states[depth + 1, word] = states[depth, word] ^ change
        following = at + 1
        while following < tables:
            if layer[following] != layer[following - 1]:
                actives = 0
            if masks[depth + 1, following] or (free_count[following] > 1 and actives < most_active):
                break
            following += 1
        if following == tables:
            if cost > 0 or outers > 0:
                found[count] = 0
                for step in range(depth + 1):
                    table = level[step]
                    chosen = masks[step, table] ^ frees[table, free[step], table]
                    found[count, table, 0] = free[step]
                    found[count, table, 1] = choices[table, chosen, choice[step] - 1]
                    found[count, table, 2] = chosen
                found_costs[count] = cost
                count += 1
            continue
        # Tables that are active whatever comes next bound the cost and the counts.
        pending, in_layer, current, all_outers = 0.0, actives, layer[following], outers
        for later in range(following, min(tables, following + _LOOKAHEAD)):
            if masks[depth + 1, later]:
                least = bounds[following, later, masks[depth + 1, later]]
                if least >= 0:
                    in_layer = in_layer if layer[later] == current else 0
                    current = layer[later]
                    in_layer += not is_outer[later]
                    all_outers += is_outer[later]
                    if later > following:
                        pending += least
                    if in_layer > most_active or all_outers > MOST_OUTER:
                        pending = np.inf
                        break
        if cost + pending <= most_cost:
            depth += 1
            level[depth], free[depth], choice[depth] = following, 0, 0
            spent[depth], others[depth] = cost, pending
            outer[depth], active[depth] = outers, actives
    return count


@kernel
def reduced(words: Array, basis: Array) -> Array:
    """Each word with the lowest bit of each basis vector cleared, by adding that vector."""
    rest = words.copy()
    for vector in basis:
        lowest = vector & (~vector + np.uint64(1))
        for at in range(len(rest)):
            if rest[at] & lowest:
                rest[at] ^= vector
    return rest


@kernel
def signed_counts(classes: Array, bits: Array, size: int) -> Array:
    """For each class, its observations whose bit is 0 less those whose bit is 1."""
    counts = np.zeros(size, np.int32)
    for at in range(len(classes)):
        counts[classes[at]] += 1 - 2 * (bits[at >> 3] >> (at & 7) & 1)
    return counts


@kernel
def _ones(word: np.uint64) -> int:
    # LLVM turns this idiom into the processor's own instruction.
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + (word >> np.uint64(2) & pairs)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def add_tabulated(
    scores: Array, keys: Array, index: Array, parity: np.uint64, table: Array
) -> None:
    for at in range(len(keys)):
        scores[at] += (1 - 2 * (_ones(keys[at] & parity) & 1)) * table[index[at]]


@kernel
def add_counted(
    scores: Array,
    keys: Array,
    inputs: Array,
    parities: Array,
    weights: Array,
    sizes: Array,
    known: Array,
    slots: Array,
    columns: Array,
) -> None:
    """Evaluate approximations on bit-sliced observations, in blocks of four words, for each key.

    `inputs` has each outer table's key input by key. A slot is a table and the first of the
    `columns` for its output mask. A spare slot leads to columns of zeros.
    """
    for at in range(len(keys)):
        score = 0.0
        for each in range(len(weights)):
            wrong = 0
            for block in range(known.shape[1]):
                a, b = known[each, block, 0], known[each, block, 1]
                c, d = known[each, block, 2], known[each, block, 3]
                for slot in range(MOST_OUTER):
                    row = np.uint64(slots[each, slot, 1] + inputs[at, slots[each, slot, 0]])
                    a, b = a ^ columns[row, block, 0], b ^ columns[row, block, 1]
                    c, d = c ^ columns[row, block, 2], d ^ columns[row, block, 3]
                wrong += _ones(a) + _ones(b) + _ones(c) + _ones(d)
            sign = 1 - 2 * (_ones(keys[at] & parities[each]) & 1)
            score += weights[each] * (sign * (sizes[each] - 2 * wrong))
        scores[at] += score
