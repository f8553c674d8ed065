"""Proofs of RTL properties, models of protection schemes, and the search for forgeries."""
