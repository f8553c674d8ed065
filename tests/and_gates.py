"""A design as and-gates that Python's integers simulate, one run in each bit."""

import re

from sidelock.harness.yosys import run_yosys

TO_GATES = (
    "proc; flatten; opt_expr -keepdc; opt_clean; wreduce -keepdc;"
    " memory_collect; memory_map; async2sync; dffunmap;"
    " setundef -zero -init -undriven; techmap; setundef -zero; aigmap; opt_clean;"
    " write_aiger -ascii -symbols -zinit gates.aag"
)


def gates_of(folder, reading):
    run_yosys(folder, [reading, TO_GATES], {})
    return (folder / "gates.aag").read_text()


def simulate(gates, cycles, runs):
    """For each cycle's input bits, such as {"a": …, "w[1]": …}, the output bits."""
    head, *lines = gates.splitlines()
    counts = list(map(int, head.split()[2:6]))
    rows = iter(lines)
    inputs, latches, outputs, ands = (
        [list(map(int, next(rows).split())) for _ in range(count)] for count in counts
    )
    names = {
        (k, int(n)): text.split() for k, n, text in re.findall(r"(?m)^([io])(\d+) (.*)", gates)
    }
    ones = (1 << runs) - 1
    values = {0: 0} | {latch[0]: 0 for latch in latches}

    def value(literal):
        return values[literal & ~1] ^ (ones if literal & 1 else 0)

    for given in cycles:
        for number, [literal] in enumerate(inputs):
            values[literal] = given.get(names.get(("i", number), [""])[0], 0)
        for literal, one, other in ands:
            values[literal] = value(one) & value(other)
        yield {name: value(o) for number, [o] in enumerate(outputs) for name in names["o", number]}
        values |= {latch[0]: value(latch[1]) for latch in latches}
