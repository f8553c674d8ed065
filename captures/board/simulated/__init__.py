"""A board whose ciphertexts and power come from a synthesised netlist."""
