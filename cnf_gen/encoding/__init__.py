"""Circuits and evidence as clauses, and as files for other solvers."""
