"""Trying keys in order of likelihood."""
