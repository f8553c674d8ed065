"""Proving that an engine's RTL does what its scheme's model does, and attacking the RTL itself."""
