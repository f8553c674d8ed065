"""Choosing what to try next, from the structure of the evidence and not its values."""
