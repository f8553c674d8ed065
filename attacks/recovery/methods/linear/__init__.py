"""Linear cryptanalysis, with approximations found in the circuit's own tables."""
