"""One incremental interface to the SAT solvers."""

from collections.abc import Sequence
from typing import Protocol

from sidelock.cnf_gen.encoding.clauses import Formula
from sidelock.harness.errors import InputError, quoted

_PYSAT_NAMES = {"cadical": "cadical195", "minisat": "minisat22"}
SOLVERS = (*_PYSAT_NAMES, "z3")


class Solver(Protocol):
    """Solves a formula, taking over the clauses added to it since the last call."""

    def solve(self, assumptions: Sequence[int] = (), conflicts: int | None = None) -> bool | None:
        """None means that the budget of conflicts ran out."""

    def values(self, literals: Sequence[int]) -> list[bool]:
        """The literals' values in the solution just found."""


class CoreSolver(Solver, Protocol):
    def core(self) -> list[int]:
        """Of the assumptions just refuted, some that are enough."""


class _PySat:
    def __init__(self, formula: Formula, name: str) -> None:
        from pysat.solvers import Solver as Backend

        self._formula = formula
        self._backend = Backend(name=name)

    def solve(self, assumptions: Sequence[int] = (), conflicts: int | None = None) -> bool | None:
        add = self._backend.solver.add_clause
        for clause in self._formula.clauses:
            add(clause)
        self._formula.clauses.clear()
        if conflicts is None:
            return bool(self._backend.solve(assumptions=list(assumptions)))
        self._backend.conf_budget(conflicts)
        answer = self._backend.solve_limited(assumptions=list(assumptions))
        return None if answer is None else bool(answer)

    def values(self, literals: Sequence[int]) -> list[bool]:
        # The model stops at the last variable that a clause mentions; the rest are free.
        model = self._backend.get_model()
        return [(abs(x) <= len(model) and model[abs(x) - 1] > 0) == (x > 0) for x in literals]

    def core(self) -> list[int]:
        return self._backend.get_core() or []


class _Z3:
    _UNLIMITED = 2**32 - 1

    def __init__(self, formula: Formula) -> None:
        import z3

        self._z3 = z3
        self._formula = formula
        self._backend = z3.SolverFor("QF_FD")
        self._declared = 0

    def solve(self, assumptions: Sequence[int] = (), conflicts: int | None = None) -> bool | None:
        # Parsing text is far quicker than building terms through the Python bindings.
        self._backend.from_string("\n".join(smt_lines(self._formula, self._declared + 1)))
        self._declared = self._formula.variables
        self._formula.clauses.clear()
        self._backend.set("max_conflicts", conflicts or self._UNLIMITED)
        answer = self._backend.check(*map(self._term, assumptions))
        if answer != self._z3.unknown:
            return bool(answer == self._z3.sat)
        if conflicts is None:
            raise RuntimeError(f"Z3 gave up: {self._backend.reason_unknown()}")
        return None

    def _term(self, literal: int) -> object:
        variable = self._z3.Bool(f"x{abs(literal)}")
        return variable if literal > 0 else self._z3.Not(variable)

    def values(self, literals: Sequence[int]) -> list[bool]:
        model = self._backend.model()
        return [self._z3.is_true(model.eval(self._term(x), True)) for x in literals]


def smt_literal(literal: int) -> str:
    return f"x{literal}" if literal > 0 else f"(not x{-literal})"


def smt_lines(formula: Formula, first_variable: int = 1) -> list[str]:
    """The formula in SMT-LIB, with variable n as the Boolean xn."""
    lines = [f"(declare-const x{n} Bool)" for n in range(first_variable, formula.variables + 1)]
    for clause in formula.clauses:
        terms = " ".join(map(smt_literal, clause))
        lines.append(f"(assert (or {terms}))" if len(clause) > 1 else f"(assert {terms})")
    return lines


def solver_name(name: str) -> str:
    if name.lower() not in SOLVERS:
        fix = f"Use {', '.join(SOLVERS)}."
        raise InputError(f"unknown solver {quoted(name)}", place="`solver`", fix=fix)
    return name.lower()


def open_solver(name: str, formula: Formula) -> Solver:
    return _Z3(formula) if name == "z3" else _PySat(formula, _PYSAT_NAMES[name])


def open_core_solver(formula: Formula) -> CoreSolver:
    """For very many small questions, on which MiniSat spends the least."""
    return _PySat(formula, _PYSAT_NAMES["minisat"])
