"""The fewest wires whose protection breaks every set: a minimum hitting set, by MaxSAT."""


def smallest_protection(wires: list[str], sets: list[list[str]]) -> list[str]:
    from pysat.examples.rc2 import RC2
    from pysat.formula import WCNF

    problem = WCNF()
    for names in sets:
        problem.append([wires.index(name) + 1 for name in names])
    for number in range(1, len(wires) + 1):
        problem.append([-number], weight=1)
    with RC2(problem) as solver:
        return [wires[literal - 1] for literal in solver.compute() if literal > 0]
