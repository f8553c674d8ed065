"""Ciphers in software: their cycles and energy, alone and in a session."""
