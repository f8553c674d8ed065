"""Proofs of RTL properties."""
