"""Circuits, their simulation, evidence about them, and their encodings for solvers."""
