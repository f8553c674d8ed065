"""Attacks that turn evidence into verdicts."""
