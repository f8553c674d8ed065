"""Circuits and evidence as files that other solvers read."""
