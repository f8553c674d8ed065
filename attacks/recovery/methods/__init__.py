"""The ways to find candidates for key bits."""
