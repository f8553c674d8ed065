"""The engines, by the name that a manifest gives as a property's `tactic`."""

from sidelock.proofs.engines.interface import ProofEngine
from sidelock.proofs.engines.smtbmc import Smtbmc

ENGINES: dict[str, ProofEngine] = {
    "bits": Smtbmc(),  # Z3 turns everything into clauses at once
    "words": Smtbmc(z3_tactic="(then simplify solve-eqs smt)"),  # it first reasons about words
}
