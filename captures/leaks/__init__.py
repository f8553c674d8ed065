"""Leak files: reading them as people save them, and making simulated ones."""
